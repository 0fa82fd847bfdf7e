"use strict";
// The charts of metrics.csv, for one group of runs or several.

const MEANINGS = new Map([
  ["return", "Mean over training's episodes, which explore"],
  ["target_return", "Tests of the policy on the target's tasks"],
  ["return_before", "On new tasks, before adapting"],
  ["length", "Steps in an episode"],
  ["policy_loss", "The clipped surrogate"],
  ["value_loss", "The critic's error"],
  ["entropy", "How widely the policy explores"],
  ["kl", "How far an update moves the policy"],
  ["clip_share", "Samples whose ratio was clipped"],
  ["explained_variance", "1 is a perfect critic, and 0 a useless one"],
  ["gradient_norm", "Before clipping"],
  ["q", "The return that the critic expects"],
  ["target_kl", "From the teacher's tasks to the target"],
  ["teacher_kl", "How far an update moves the tasks"],
  ["alpha", "The price of staying away from the target"],
]);

const metricOf = (group, name) => group.metrics.find((metric) => metric.name === name);

function pointsOf(group, name, axis = "steps") {
  const metric = metricOf(group, name);
  const points = (metric?.mean ?? []).map((y, i) => {
    if (!metric.count) return { x: group[axis][i], y };
    const [low, high] =
      view.band === "range" ? [metric.low[i], metric.high[i]] : [y - metric.margin[i], y + metric.margin[i]];
    return {
      x: group[axis][i],
      y,
      low,
      high,
      note: `${rounded(low)} to ${rounded(high)} over ${plural(metric.count[i], "seed")}`,
    };
  });
  return points.filter((point) => point.x !== null && point.y !== null);
}

const viewedPoints = (group, name) => smoothed(pointsOf(group, name, view.axis));

const groupLines = (groups, nameIn) =>
  groups.map((group, i) => ({ ...pen(i), label: group.label, points: viewedPoints(group, nameIn(group)) }));

/** One group's score with the return that gives it context, or each group's score. */
function scoreLines(groups) {
  if (groups.length > 1) return groupLines(groups, (group) => group.score.name);
  const line = (name, label, look) => ({ ...look, label, points: viewedPoints(groups[0], name) });
  if (groups[0].score.name === "target_return")
    return [
      line("target_return", "on the target's tasks", pen(0)),
      line("return", "on the teacher's tasks", GREY),
    ];
  if (metricOf(groups[0], "return_before"))
    return [line("return", "after adapting", pen(0)), line("return_before", "before adapting", GREY)];
  const evaluated = viewedPoints(groups[0].evaluation, "return");
  if (evaluated.length === 0) return [line("return", "return", pen(0))];
  return [line("return", "in training", pen(0)), { ...pen(1), label: "evaluated", points: evaluated }];
}

function learningCurve(groups) {
  const lines = scoreLines(groups);
  const rows = Math.max(...groups.map((group) => group.rows_per_point));
  return card(
    "Return",
    rows > 1 && `A point is the mean of up to ${plural(rows, "row")}.`,
    lines.length > 1 && legend(lines),
    viewedChart("Return", () => scoreLines(groups), { height: 300 }),
    viewControls(groups),
  );
}

/** For a comparison, whose training curves leave no room for these. */
function evaluationCurves(groups) {
  const lines = () =>
    groupLines(
      groups.map((group) => ({ ...group.evaluation, label: group.label })),
      () => "return",
    );
  return (
    lines().some((line) => line.points.length > 0) &&
    card("Evaluation", "The deterministic policy, on episodes of its own", viewedChart("Evaluation", lines, { height: 300 }))
  );
}

/** Every metric but those that `isShown` elsewhere. */
function diagnostics(groups, isShown) {
  const names = new Set(groups.flatMap((group) => group.metrics.map((metric) => metric.name)));
  const cards = [...names].flatMap((name) => {
    const lines = () => groupLines(groups, () => name);
    const isEmpty = lines().every((line) => line.points.length === 0);
    return isEmpty || isShown(name) ? [] : card(name, MEANINGS.get(name), viewedChart(name, lines));
  });
  const leftOut = Math.max(...groups.map((group) => group.metrics_left_out));
  const caption = leftOut > 0 && `metrics.csv has ${plural(leftOut, "more column")}.`;
  return cards.length > 0 && section("Diagnostics", caption, html("div", { class: "grid" }, cards));
}
