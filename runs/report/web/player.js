"use strict";
// Plays any environment's frames, in the form that animation.h describes.

const INKS = ["var(--c0)", "var(--shade)", "var(--text)", "var(--scenery)", "var(--c1)"];

/** Whole frames, each of which shares its unchanged figures with the one before. */
function framesOf(animation) {
  let figures = [];
  return animation.frames.map(([step, earned, view, traced, count, ...changed]) => {
    figures = figures.slice(0, count);
    for (const [place, ...figure] of changed) figures[place] = figure;
    return { step, earned, view, traced, figures };
  });
}

function figureElement([kind, ink, size, ...xy]) {
  const color = INKS[ink];
  if (kind === 1) return svg("circle", { class: "dot", cx: xy[0], cy: xy[1], r: Math.abs(size), color });
  const d = xy.length > 0 ? `M${xy.join(" ")}` : "";
  if (kind === 2) return svg("path", { class: "dot", d, color });
  return svg(
    "path",
    size > 0 ? { d, fill: "none", stroke: color, "stroke-width": size } : { class: "hairline", d, color },
  );
}

function trailThrough(frames) {
  const xy = frames.flatMap((frame) => frame.traced);
  return xy.length > 0 ? `M${xy.join(" ")}` : "";
}

/** A picture of a scene, with `show(index)` to move it to any frame. It starts at the last. */
function stage(scene) {
  const frames = framesOf(scene.film);
  const earlier =
    scene.unadapted &&
    svg("path", { class: "trail", color: GREY.colour, d: trailThrough(framesOf(scene.unadapted)) });
  const trail = svg("path", { class: "trail", color: INKS[0] });
  const figures = svg("g");
  const world = svg("g", { transform: "scale(1 -1)" }, figures, earlier, trail);
  const canvas = svg("svg", { role: "img", "aria-label": "The agent in its environment" }, world);
  let shown = [];

  function show(index) {
    const frame = frames[index];
    const [x, y, width, height] = frame.view;
    canvas.setAttribute("viewBox", [x - width / 2, -y - height / 2, width, height].join(" "));
    while (figures.children.length > frame.figures.length) figures.lastChild.remove();
    frame.figures.forEach((figure, place) => {
      if (place >= shown.length) figures.append(figureElement(figure));
      else if (figure !== shown[place]) figures.children[place].replaceWith(figureElement(figure));
    });
    shown = frame.figures;
    trail.setAttribute("d", trailThrough(frames.slice(0, index + 1)));
  }

  show(frames.length - 1);
  return { element: html("div", { class: "stage" }, canvas), frames, show };
}

function player(scene) {
  const PAUSE_AT_END = 1; // Seconds
  const { element, frames, show } = stage(scene);
  const icon = svg("path");
  const button = html("button", { type: "button" }, svg("svg", { viewBox: "0 0 14 14" }, icon));
  const slider = html("input", { type: "range", max: frames.length - 1, "aria-label": "Frame" });
  const clock = html("p", { class: "soft clock" });
  const timeOf = (index) => frames[index].step * scene.film.seconds;
  let request = null;

  function goTo(index) {
    show(index);
    slider.value = index;
    const of = `${exact(frames.at(-1).step)}${scene.film.is_whole ? "" : " shown"}`;
    clock.textContent = `Step ${exact(frames[index].step)} of ${of} · return ${rounded(frames[index].earned)}`;
  }

  function play(isOn) {
    cancelAnimationFrame(request);
    request = null;
    icon.setAttribute("d", isOn ? "M2 1h3.5v12H2zM8.5 1H12v12H8.5z" : "M3 1l10 6-10 6z");
    button.setAttribute("aria-label", isOn ? "Pause" : "Play");
    if (!isOn) return;
    let start;
    request = requestAnimationFrame(function tick(now) {
      start ??= now / 1000 - timeOf(slider.valueAsNumber % (frames.length - 1));
      const time = (now / 1000 - start) % (timeOf(frames.length - 1) + PAUSE_AT_END);
      const index = Math.max(
        frames.findLastIndex((_, i) => timeOf(i) <= time),
        0,
      );
      if (index !== slider.valueAsNumber) goTo(index);
      request = requestAnimationFrame(tick);
    });
  }

  button.onclick = () => play(request === null);
  slider.oninput = () => {
    play(false);
    goTo(slider.valueAsNumber);
  };
  const mayMove = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  goTo(mayMove ? 0 : frames.length - 1);
  play(mayMove);
  return [element, html("div", { class: "controls" }, button, slider), clock];
}
