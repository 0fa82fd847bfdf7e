"use strict";
// What meta-learners and curricula do with tasks.

const taskName = (task) => `(${task.map((element) => rounded(element)).join(", ")})`;
const spread = (y, deviation) => ({
  y,
  low: y - deviation,
  high: y + deviation,
  note: `deviation ${rounded(deviation)}`,
});

function adaptation({ adaptation: curve, scenes }, origin) {
  const points = curve.mean.map((mean, x) => ({ x, ...spread(mean, curve.deviation[x]) }));
  const nameOf = (steps) => (steps === 0 ? "before adapting" : `after ${plural(steps, "step")}`);
  const returns = card(
    "Return by steps of adaptation",
    `The mean and the standard deviation over ${plural(curve.tasks, "task")}, with sampled actions.`,
    chart("Adaptation", [{ ...pen(0), points }], { height: 200, nameOf }),
  );
  const paths = scenes
    .filter((scene) => scene.unadapted && trailThrough(framesOf(scene.film)))
    .map((scene) => {
      const [before, after] = [scene.unadapted, scene.film].map((animation) =>
        rounded(framesOf(animation).at(-1).earned),
      );
      const key = legend([
        { ...GREY, label: `before: ${before}` },
        { ...pen(0), label: `after: ${after}` },
      ]);
      return card(`Task ${taskName(scene.task)}`, "", key, stage(scene).element);
    });
  return section(
    "Adaptation",
    `On tasks that training never saw. ${origin}`,
    returns,
    paths.length > 0 && html("div", { class: "grid" }, paths),
  );
}

/** The teacher's mean and deviation in one element of the task, at each point of the run. */
function taskPoints(group, element) {
  const deviations = new Map(pointsOf(group, `task_std_${element}`).map(({ x, y }) => [x, y]));
  return pointsOf(group, `task_mean_${element}`).map(({ x, y }) => ({
    x,
    ...spread(y, deviations.get(x) ?? 0),
  }));
}

/** The first two elements together: the mean's path, with an ellipse now and then. */
function taskMap(across, up, target) {
  const SPACING = 30; // Pixels that an ellipse must move for another to be drawn
  const height = 300;
  const last = Math.min(across.length, up.length) - 1;
  const span = (points, i) =>
    extent([target.low[i], target.high[i], target.mean[i], ...points.map((point) => point.y)], 0.06);
  return plot("The teacher's tasks", height, (canvas, width) => {
    const { x, y } = drawAxes(canvas, { xs: span(across, 0), ys: span(up, 1), width, height });
    const ellipse = (a, b, attributes) =>
      svg("ellipse", {
        class: "curve",
        cx: x(a.y),
        cy: y(b.y),
        rx: x(a.high) - x(a.y),
        ry: y(b.y) - y(b.high),
        ...attributes,
      });
    const corners = (i) => [x(across[i].low), x(across[i].high), y(up[i].low), y(up[i].high)];
    for (let i = 0, drawn = 0; i <= last; ++i) {
      const moved = Math.hypot(...corners(i).map((side, j) => side - corners(drawn)[j]));
      if (i > 0 && i < last && moved < SPACING) continue;
      canvas.append(ellipse(across[i], up[i], { class: "cloud", color: pen(0).colour }));
      drawn = i;
    }
    const [a, b] = [0, 1].map((i) => spread(target.mean[i], target.deviation[i]));
    canvas.append(
      stroke(pen(0), pathThrough(across.slice(0, last + 1).map((point, i) => [x(point.y), y(up[i].y)]))),
      ellipse(a, b, { color: TARGET.colour, "stroke-dasharray": TARGET.dash }),
      svg("circle", { class: "dot", cx: x(a.y), cy: y(b.y), r: 4, color: TARGET.colour }),
    );
  });
}

function curriculum(group, target) {
  const elements = target.mean.map((_, i) => taskPoints(group, i));
  if (elements[0].length === 0) return false;
  const looks = [
    { ...pen(0), label: "teacher" },
    { ...TARGET, label: "target" },
  ];
  const charts = elements.map((points, i) => {
    const levels = [{ ...looks[1], value: spread(target.mean[i], target.deviation[i]) }];
    return card(`Element ${i}`, "", chart(`Task element ${i}`, [{ ...looks[0], points }], { levels }));
  });
  const map =
    elements[1]?.length > 0 &&
    card(
      "Elements 0 (across) and 1 (up)",
      "The ellipses do not show correlations.",
      legend(looks),
      taskMap(elements[0], elements[1], target),
    );
  const caption = "The teacher's tasks on their way to the target: the mean, and one standard deviation.";
  return section(
    "Curriculum",
    caption,
    html("div", { class: "pair" }, map, html("div", { class: "stack" }, charts)),
  );
}
