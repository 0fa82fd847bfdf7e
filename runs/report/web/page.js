"use strict";
// Lays the page out: whether the runs learned comes first.

function titleOf(groups) {
  const shared = (name) =>
    groups.every((group) => settingOf(group, name) === settingOf(groups[0], name)) &&
    settingOf(groups[0], name);
  const [algorithm, environment] = [shared("algorithm"), shared("environment")];
  if (groups.length === 1 && !(algorithm && environment)) return groups[0].label;
  const runs = plural(
    groups.reduce((total, group) => total + group.count, 0),
    "run",
  );
  return (algorithm ? algorithm.replace(/^python\./, "").toUpperCase() : runs) + (environment ? ` on ${environment.replace(/^python\./, "")}` : "");
}

function changeIn(score) {
  if (score.last === null) return "No episode has ended.";
  const what = score.name === "return" ? "Return" : "Return on the target";
  const [first, last] = [rounded(score.first), withMargin(score)].map((value) => html("b", {}, value));
  return score.first === score.last
    ? [what, " is ", last, "."]
    : [what, " went from ", first, " to ", last, "."];
}

function groupHeadline(group, details) {
  const { score, runs } = group;
  const [steps, planned] = [
    group.steps.at(-1) ?? 0,
    Number(settingOf(group, "steps") ?? details.total_steps),
  ];
  const why = details.steps >= details.total_steps && Number.isFinite(Number(settingOf(group, "stop_return"))) ? "when it reached its target" : "unfinished";
  const length =
    steps < planned ? `${exact(steps)} of ${plural(planned, "step")}, ${why}` : plural(steps, "step");
  const about =
    group.count > 1
      ? [plural(group.count, "seed")]
      : [runs[0].folder, runs[0].seed && `seed ${runs[0].seed}`];
  return {
    about: [...about, length].filter(Boolean).join(" · "),
    summary: [verdict(score, ". "), changeIn(score)],
  };
}

function comparisonHeadline(groups) {
  const about = `A comparison of ${plural(groups.length, "setting")}`;
  const scored = groups.filter((group) => group.score.last !== null);
  const isFair =
    scored.length > 1 && new Set(scored.map((group) => settingOf(group, "environment"))).size === 1;
  if (!isFair) return { about };
  const [best, ...others] = [...scored].sort((a, b) => b.score.last - a.score.last);
  const lowest = best.score.last - best.score.margin;
  const rival = others.find(({ score }) => score.margin === null || score.last + score.margin >= lowest);
  const quoted = (group) => [html("b", {}, withMargin(group.score)), ` with ${group.label}`];
  if (best.score.margin !== null && !rival)
    return { about, summary: ["The highest final return is ", ...quoted(best), "."] };
  const other = rival ?? others[0];
  const reason = [best, other].some(({ score }) => score.margin === null)
    ? "One seed cannot rank a setting."
    : "Their intervals overlap.";
  return {
    about,
    summary: ["No setting is clearly ahead: ", ...quoted(best), ", and ", ...quoted(other), `. ${reason}`],
  };
}

function episode(details, origin) {
  const scene = details.scenes[0];
  const task =
    scene.task.length > 0
      ? `${scene.unadapted ? "Adapted to" : "On"} the task ${taskName(scene.task)}. `
      : "";
  return card("An episode", task + origin, player(scene));
}

function video(origin) {
  const data = document.getElementById("video")?.textContent;
  if (!data) return false;
  const element = html("video", { src: `data:video/webm;base64,${data}`, controls: "", loop: "" });
  element.muted = true;
  element.autoplay = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  return card("An episode", origin, element);
}

function layOut(groups, details) {
  const [first] = groups;
  // The interval of very few seeds would dwarf its curve.
  if (groups.every((group) => group.count > 4)) view.band = "interval";
  const isComparison = groups.length > 1;
  const { about, summary } = isComparison ? comparisonHeadline(groups) : groupHeadline(first, details);
  const origin = `After ${plural(details.steps ?? 0, "step")}${first.count > 1 ? ` of seed ${first.runs[0].seed}` : ""}.`;
  const messages = [...(details.warnings ?? []), ...(details.notes ?? [])];
  const isShown = (name) =>
    groups.every((group) => group.score.name === name) ||
    (!isComparison && (name === "return" || name === "return_before")) ||
    (details.target && Number(/^task_(?:mean|std)_(\d+)$/.exec(name)?.[1]) < details.target.mean.length);
  document.title = titleOf(groups);
  return [
    html(
      "header",
      {},
      html("p", { class: "soft" }, about),
      html("h1", {}, document.title),
      summary && html("p", { class: "verdict" }, summary),
    ),
    section(
      "",
      "",
      messages.map((message) =>
        html("p", { class: "warning" }, first.count > 1 && `Seed ${first.runs[0].seed}: `, message),
      ),
      html(
        "div",
        { class: "pair" },
        learningCurve(groups),
        isComparison ? evaluationCurves(groups) : details.scenes?.length > 0 ? episode(details, origin) : video(origin),
      ),
      isComparison && scores(groups),
    ),
    details.adaptation && adaptation(details, origin),
    details.target && curriculum(first, details.target),
    diagnostics(groups, isShown),
    details.losses?.length > 0 && gradients(details.losses, origin),
    (isComparison || first.count > 1) && runList(groups),
    settings(groups),
  ];
}

const dataIn = (id) => JSON.parse(document.getElementById(id).textContent);
filled(document.querySelector("main"), {}, layOut(dataIn("groups"), dataIn("exhibits")));
