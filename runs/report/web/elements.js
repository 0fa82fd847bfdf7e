"use strict";
// Elements and numbers. Data reach the page only as text nodes, so no name can become markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(2).filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const soft = (...words) => html("span", { class: "soft" }, ...words);

function card(title, caption, ...content) {
  const heading = html("figcaption", {}, html("h3", {}, title), caption && html("p", {}, caption));
  return html("figure", { class: "card" }, heading, ...content);
}

function section(title, caption, ...content) {
  const heading = [title && html("h2", {}, title), caption && html("p", { class: "soft" }, caption)];
  return html("section", {}, heading, ...content);
}

/** The look of a group's lines. When the colours run out, dashes tell them apart. */
const pen = (index) => ({ colour: `var(--c${index % 8})`, dash: ["", "6 4", "1 4"][Math.floor(index / 8)] });
const GREY = { colour: "var(--soft)", dash: "" };
const TARGET = { colour: "var(--c1)", dash: "5 4" };

const stroke = ({ colour, dash }, d) =>
  svg("path", { class: "curve", d, color: colour, "stroke-dasharray": dash || "none" });
const swatch = (look) => svg("svg", { class: "swatch", viewBox: "0 0 16 8" }, stroke(look, "M1 4H15"));
const legend = (lines) =>
  html(
    "div",
    { class: "legend" },
    lines.map((line) => html("span", {}, swatch(line), line.label)),
  );

function rounded(value, digits = 3) {
  if (value === null) return "–";
  const size = Math.abs(value);
  const words =
    size !== 0 && (size < 1e-3 || size >= 1e15)
      ? Number(value.toPrecision(digits)).toExponential()
      : value.toLocaleString(
          "en",
          size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits },
        );
  return words.replaceAll("-", "−");
}

/** Every digit that the data have. */
const exact = (value) => rounded(value, 6);

function compact(value) {
  const size = Math.abs(value);
  if (size < 1e4 || size >= 1e15) return exact(value);
  return value
    .toLocaleString("en", { notation: "compact", maximumSignificantDigits: 6 })
    .replace("-", "−")
    .replace("K", "k");
}

const plural = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
const pathThrough = (points) => "M" + points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L");
