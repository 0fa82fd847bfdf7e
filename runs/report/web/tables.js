"use strict";
// Scores, gradients and settings.

const VERDICTS = {
  rose: "Improved",
  fell: "Got worse",
  flat: "No clear change",
  unknown: "Too early to tell",
};
const verdict = (score, end) => html("b", { class: score.verdict }, VERDICTS[score.verdict], end);
const withMargin = (score) =>
  rounded(score.last) + (score.margin === null ? "" : ` ± ${rounded(score.margin, 2)}`);
const settingOf = (group, name) => group.settings.find(([other]) => other === name)?.[1];

function table(headings, rows) {
  const row = (tag, cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, cell)),
    );
  return html(
    "div",
    { class: "scroll" },
    html(
      "table",
      {},
      row("th", headings),
      rows.map((cells) => row("td", cells)),
    ),
  );
}

function scores(groups) {
  const rows = groups.map((group, i) => [
    [swatch(pen(i)), group.label],
    verdict(group.score),
    withMargin(group.score),
    exact(group.count),
    exact(group.steps.at(-1) ?? 0),
  ]);
  const caption = "The mean over the last tenth of each run, with a 95% confidence interval over seeds.";
  return card("Final return", caption, table(["Settings", "Trend", "Return", "Seeds", "Steps"], rows));
}

function runList(groups) {
  const rows = groups.flatMap((group, i) => [
    ...group.runs.map((run) => [[swatch(pen(i)), run.folder], run.seed, exact(run.steps), rounded(run.last)]),
    ...(group.count > group.runs.length
      ? [[soft(`and ${exact(group.count - group.runs.length)} more`), "", "", ""]]
      : []),
  ]);
  return section(
    "Runs",
    "",
    html("div", { class: "card" }, table(["Folder", "Seed", "Steps", "Final return"], rows)),
  );
}

function lossCard({ name, paths, findings, is_cut }) {
  const distinct = (key) => [...new Set(paths.map((path) => path[key]))];
  const cell = (term, parameter) => {
    const path = paths.find((other) => other.term === term && other.parameter === parameter);
    if (!path) return "";
    const norm = path.order === 0 ? soft("no path") : path.norm === null ? "not finite" : rounded(path.norm);
    return [
      norm,
      path.order > 1 && soft(` order ${path.order}`),
      path.finding > 0 && html("span", { class: "finding" }, ` [${path.finding}]`),
    ];
  };
  const terms = distinct("term");
  const rows = distinct("parameter").map((parameter) => [
    parameter,
    ...terms.map((term) => cell(term, parameter)),
  ]);
  const items = findings.map((finding) =>
    html(
      "li",
      {},
      finding.message,
      " ",
      soft(`In ${finding.terms}`, finding.parameters && `, for ${finding.parameters}`),
    ),
  );
  const caption =
    findings.length > 0
      ? plural(findings.length, "finding")
      : "No findings: no gradient is cut, zero or infinite.";
  const more = is_cut && soft("There is more, which pullback explain prints.");
  return card(
    name,
    caption,
    items.length > 0 && html("ol", {}, items),
    table(["Gradient norm", ...terms], rows),
    more,
  );
}

const gradients = (losses, origin) =>
  section("Gradients", `Where each loss's gradient goes, on one batch. ${origin}`, losses.map(lossCard));

/** Those that differ between the groups as a table, and those that they share as a list. */
function settings(groups) {
  const names = [...new Set(groups.flatMap((group) => group.settings.map(([name]) => name)))];
  const isShared = (name) => groups.every((group) => settingOf(group, name) === settingOf(groups[0], name));
  const rows = names
    .filter((name) => !isShared(name))
    .map((name) => [name, ...groups.map((group) => settingOf(group, name) ?? "–")]);
  const shared = names
    .filter(isShared)
    .map((name) => html("div", {}, html("dt", {}, name), html("dd", {}, settingOf(groups[0], name))));
  return (
    names.length > 0 &&
    section(
      "Settings",
      "",
      rows.length > 0 &&
        card(
          "Different",
          "",
          table(["Setting", ...groups.map((group, i) => [swatch(pen(i)), group.label])], rows),
        ),
      shared.length > 0 &&
        (groups.length > 1
          ? card("Shared", "", html("dl", {}, shared))
          : html("dl", { class: "card" }, shared)),
    )
  );
}
