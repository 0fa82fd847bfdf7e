"use strict";
// Line charts. A line has a label, a pen, and points {x, y} with perhaps a band {low, high} and a note.

/** Round values within a range, at most about `count` of them. */
function ticks([low, high], count, leastStep = 0) {
  const rough = Math.max((high - low) / count, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

/** A range that holds the values with some room. Its length neither overflows nor vanishes. */
function extent(values, room) {
  const LARGEST = 1e300;
  const bounded = values.map((value) => Math.min(Math.max(value, -LARGEST), LARGEST));
  const low = bounded.reduce((a, b) => Math.min(a, b));
  const high = bounded.reduce((a, b) => Math.max(a, b));
  const size = Math.max(-low, high);
  if (size < 1 / LARGEST) return [-1, 1];
  const margin = high - low > 1e-4 * size ? (high - low) * room : size / 10;
  return [low - margin, high + margin];
}

/** Draws the grid and its labels, and returns the maps from values to pixels. */
function drawAxes(canvas, { xs, ys, width, height, leastXStep }) {
  const yTicks = ticks(ys, Math.max(height / 42, 5));
  const left = 10 + 6.5 * Math.max(...yTicks.map((tick) => compact(tick).length));
  const [right, top, bottom] = [width - 8, 6, height - 20];
  const x = (value) => left + ((value - xs[0]) / (xs[1] - xs[0])) * (right - left);
  const y = (value) => bottom - ((value - ys[0]) / (ys[1] - ys[0])) * (bottom - top);
  canvas.replaceChildren();
  for (const tick of yTicks) {
    canvas.append(
      svg("line", { class: "rule", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 7, y: y(tick) + 4, "text-anchor": "end" }, compact(tick)),
    );
  }
  for (const tick of ticks(xs, Math.max((right - left) / 70, 4), leastXStep)) {
    const label = compact(tick);
    const at = Math.min(x(tick), width - 3.5 * label.length);
    canvas.append(svg("text", { x: at, y: height - 4, "text-anchor": "middle" }, label));
  }
  return { x, y, top, bottom };
}

/** A box that calls `draw(canvas, width)` whenever its width changes. */
function plot(label, height, draw) {
  const canvas = svg("svg", { height, role: "img", "aria-label": label });
  const box = html("div", { class: "chart" }, canvas);
  new ResizeObserver(() => box.clientWidth > 0 && draw(canvas, box.clientWidth)).observe(box);
  return box;
}

function drawLine(canvas, line, { x, y }) {
  const edge = (side) => line.points.map((point) => [x(point.x), y(point[side] ?? point.y)]);
  if (line.points.some((point) => point.low !== point.high)) {
    const outline = pathThrough([...edge("low"), ...edge("high").reverse()]);
    canvas.append(svg("path", { class: "band", d: outline, color: line.colour }));
  }
  canvas.append(stroke(line, pathThrough(edge("y"))));
  if (line.points.length > 12 || line.isLevel) return;
  for (const [cx, cy] of edge("y"))
    canvas.append(svg("circle", { class: "dot", cx, cy, r: 2.5, color: line.colour }));
}

const nearest = (items, distance) => items.reduce((a, b) => (distance(b) < distance(a) ? b : a));

/** Shows each line's value under the pointer, or where the arrow keys lead. */
function addReadout(box, lines, nameOf, currentAxes) {
  const measured = lines.filter((line) => !line.isLevel);
  const stops = [...new Set(measured.flatMap((line) => line.points.map((point) => point.x)))].sort(
    (a, b) => a - b,
  );
  const readout = html("div", { class: "readout", role: "status", hidden: "" });
  const marks = svg("g");
  let position = stops.length - 1;

  function show(stop) {
    position = stops.indexOf(stop);
    const { x, y, top, bottom } = currentAxes();
    marks.replaceChildren(svg("line", { class: "cursor", x1: x(stop), x2: x(stop), y1: top, y2: bottom }));
    readout.replaceChildren(soft(nameOf(stop)));
    for (const line of lines) {
      if (stop < line.points[0].x || stop > line.points.at(-1).x) continue;
      const point = nearest(line.points, (other) => Math.abs(other.x - stop));
      const isElsewhere = point.x !== stop && !line.isLevel;
      const about = [
        lines.length > 1 && line.label,
        isElsewhere && `at ${nameOf(point.x)}`,
        point.note && `(${point.note})`,
      ];
      readout.append(
        html(
          "div",
          {},
          swatch(line),
          html("b", {}, exact(point.y)),
          " ",
          soft(about.filter(Boolean).join(" ")),
        ),
      );
      if (!line.isLevel)
        marks.append(
          svg("circle", { class: "dot", cx: x(point.x), cy: y(point.y), r: 3.5, color: line.colour }),
        );
    }
    box.firstChild.append(marks);
    readout.hidden = false;
    readout.style.left = "0";
    const spare = box.clientWidth - readout.offsetWidth;
    const beside = x(stop) + 12 < spare ? x(stop) + 12 : x(stop) - 12 - readout.offsetWidth;
    readout.style.left = `${Math.max(beside, 0)}px`;
    const isHigh = [...marks.querySelectorAll(".dot")].some(
      (dot) => dot.getAttribute("cy") < top + readout.offsetHeight + 20,
    );
    readout.style.top = `${isHigh ? Math.max(bottom - readout.offsetHeight - 4, 0) : top}px`;
  }

  function hide() {
    readout.hidden = true;
    marks.remove();
  }

  box.append(readout);
  box.tabIndex = 0;
  box.onpointerdown = box.onpointermove = (event) => {
    const pointer = event.clientX - box.getBoundingClientRect().left;
    show(nearest(stops, (stop) => Math.abs(currentAxes().x(stop) - pointer)));
  };
  box.onpointerleave = (event) => event.pointerType === "touch" || hide();
  box.onblur = hide;
  box.onkeydown = (event) => {
    const next = { ArrowLeft: position - 1, ArrowRight: position + 1, Home: 0, End: stops.length - 1 }[
      event.key
    ];
    if (next === undefined) return;
    event.preventDefault();
    show(stops[next] ?? stops[position]);
  };
}

/** Levels are lines that hold one value {y, low, high} all the way across. */
function chart(
  label,
  allLines,
  { height = 140, levels = [], nameOf = (steps) => plural(steps, "step"), leastXStep = 1 } = {},
) {
  const measured = allLines.filter((line) => line.points.length > 0);
  if (measured.length === 0) return html("p", { class: "soft" }, "Nothing has been measured yet.");
  const xs = [0, 1.01 * Math.max(leastXStep, ...measured.map((line) => line.points.at(-1).x))];
  const flat = levels.map((level) => ({
    ...level,
    isLevel: true,
    points: xs.map((x) => ({ ...level.value, x })),
  }));
  const lines = [...measured, ...flat];
  const ys = extent(
    lines.flatMap((line) => line.points.flatMap(({ y, low, high }) => [low ?? y, high ?? y])),
    0.06,
  );
  let axes;
  const box = plot(label, height, (canvas, width) => {
    axes = drawAxes(canvas, { xs, ys, width, height, leastXStep });
    for (const line of [...lines].reverse()) drawLine(canvas, line, axes);
  });
  addReadout(box, lines, nameOf, () => axes);
  return box;
}
