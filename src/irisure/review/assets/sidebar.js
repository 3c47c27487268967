// Filters with counts, and the histogram. Each filter is a button, since a dropdown would capture the keys.

import { HISTOGRAM_BINS } from "./catalog.js";
import { createElement, getElement, replaceKeepingFocus } from "./dom.js";
import { changeQuery, selectFrame } from "./navigation.js";
import { getLabelName, state, subscribe } from "./state.js";
import { formatCount, formatProbability, TARGET_PARTS } from "./texts.js";

const MAX_TRACKS = 100;
// A reason implies its verdict, so choosing one clears the other.
const CLEARED_FILTERS = { verdict: { reason: "" }, reason: { verdict: "" } };

function createFilter(key, value, count, text = value) {
  const isActive = state.query[key] === value;
  const onclick = () => changeQuery({ ...CLEARED_FILTERS[key], [key]: isActive ? "" : value });
  return createFilterButton({ id: `${key}-${value}`, "aria-pressed": isActive, onclick }, text, count);
}

function createFilterButton(attributes, text, count) {
  const name = createElement("span", { class: "name" }, createElement("bdi", {}, text));
  return createElement("button", attributes, name, createElement("span", { class: "count" }, formatCount(count)));
}

function renderList(id, buttons) {
  replaceKeepingFocus(getElement(id), buttons);
  getElement(id).parentElement.hidden = !buttons.length;
}

function renderFilters() {
  const { verdicts, reasons } = state.counts;
  const createFilters = (key, counts) =>
    counts.filter(([value, count]) => count || state.query[key] === value).map((entry) => createFilter(key, ...entry));
  renderList("verdicts", createFilters("verdict", verdicts));
  renderList(
    "reasons",
    createFilters(
      "reason",
      reasons.toSorted((a, b) => b[1] - a[1]),
    ),
  );
  renderList("tracks", state.catalog.tracks.slice(0, MAX_TRACKS).map(createTrackFilter));
}

function createTrackFilter(track) {
  const isActive = state.query.track === track.id;
  const title = state.catalog.names[track.start] + (track.eye && ` eye ${track.eye}`);
  const onclick = () => (isActive ? changeQuery({ track: "" }) : selectFrame(track, track.rows[0]));
  return createFilterButton(
    { id: `track-${track.id}`, title, "aria-pressed": isActive, onclick },
    title,
    track.rows.length,
  );
}

function renderLabelFilters() {
  const { matches } = state.counts;
  const counts = { unlabeled: matches.length, right: 0, wrong: 0, ...(!state.backend.isReport && { corrected: 0 }) };
  for (const row of matches.length === state.run.rowCount ? state.annotations.keys() : matches) {
    counts.unlabeled--;
    counts[getLabelName(row)]++;
  }
  renderList(
    "labels",
    Object.entries(counts).map((entry) => createFilter("label", ...entry)),
  );
}

function renderHistogram() {
  const { histogram } = state.counts;
  const bars = histogram.map((count, bin) => {
    const bar = createElement("i", { title: `${formatCount(count)} from ${bin / HISTOGRAM_BINS}` });
    bar.style.height = `${100 * Math.sqrt(count / Math.max(...histogram, 1))}%`;
    return bar;
  });
  getElement("histogram").replaceChildren(...bars);
}

function renderThreshold() {
  const { threshold, target } = state.run;
  getElement("threshold-line").hidden = threshold === null;
  getElement("threshold-line").style.left = `${100 * threshold}%`;
  getElement("threshold").textContent =
    threshold === null ? "the threshold of the run's model" : `the threshold, ${formatProbability(threshold)}`;
  for (const element of document.querySelectorAll(".target-parts")) element.textContent = TARGET_PARTS[target];
}

export function initializeSidebar() {
  subscribe(["counts"], renderFilters);
  subscribe(["counts", "annotations"], renderLabelFilters);
  subscribe(["counts"], renderHistogram);
  renderThreshold();
}
