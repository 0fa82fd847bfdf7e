"use strict";
// How every curve is shown: its axis, its band and its smoothing.

const view = { axis: "steps", band: "range", smoothing: 0 };
const redraws = [];

/** A box whose content is made again whenever the view changes. */
function following(make) {
  const box = html("div", { class: "following" });
  const redraw = () => box.replaceChildren(make());
  redraws.push(redraw);
  redraw();
  return box;
}

/** Means over a window that is centred, so that a curve neither lags nor loses its ends. */
function smoothed(points) {
  const radius = Math.round(view.smoothing * points.length);
  return points.map((point, i) => {
    const half = Math.min(radius, i, points.length - 1 - i);
    const window = points.slice(i - half, i + half + 1);
    const mean = (key) => window.reduce((total, each) => total + (each[key] ?? each.y) / window.length, 0);
    return half === 0 ? point : { ...point, y: mean("y"), low: mean("low"), high: mean("high") };
  });
}

function viewControls(groups) {
  const control = (label, key, input, read = () => input.value) => {
    input.value = view[key];
    input.name = key;
    input.oninput = () => {
      view[key] = read();
      for (const redraw of redraws) redraw();
    };
    return html("label", {}, label, input);
  };
  const select = (names) =>
    html(
      "select",
      {},
      Object.entries(names).map(([value, name]) => html("option", { value }, name)),
    );
  const slider = html("input", { type: "range", min: 0, max: 0.2, step: 0.01 });
  const hasTimes = groups.every((group) => group.seconds.some((seconds) => seconds !== null));
  return html(
    "div",
    { class: "view soft" },
    hasTimes && control("Axis", "axis", select({ steps: "Environment steps", seconds: "Seconds" })),
    groups.some((group) => group.count > 1) &&
      control("Band", "band", select({ interval: "95% interval of the mean", range: "Lowest to highest seed" })),
    control("Smoothing", "smoothing", slider, () => slider.valueAsNumber),
  );
}

const viewedChart = (label, makeLines, options = {}) =>
  following(() =>
    chart(
      label,
      makeLines(),
      view.axis === "steps" ? options : { ...options, nameOf: (seconds) => `${rounded(seconds)} s`, leastXStep: 0 },
    ),
  );
