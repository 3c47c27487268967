// The pupil diameter and the confidence over the selected row's video.

import { findTrack, getCategory } from "./catalog.js";
import { clamp, createSvg, getElement } from "./dom.js";
import { selectFrame, setViewerOpen } from "./navigation.js";
import { createHorizontalLine, createScale, createSeries, createText, createValueAxis, listTicks } from "./plot.js";
import { getAnnotation, state, subscribe, update } from "./state.js";

const [LEFT, RIGHT] = [118, 16]; // margins, in pixels
const [DIAMETER_RANGE, CONFIDENCE_RANGE] = [
  [68, 6],
  [122, 88],
];
const [TOP, BOTTOM] = [DIAMETER_RANGE[1], CONFIDENCE_RANGE[0]];
const chart = getElement("chart");
let drawn = null; // the track on display

const hasTimes = (track) => !Number.isNaN(state.catalog.time[track.start]);
const getTime = (track, row) => state.catalog[hasTimes(track) ? "time" : "frame"][row];
const getFullRange = (track) => [track.rows[0], track.rows.at(-1)].map((row) => getTime(track, row));

function getTimeScale(track) {
  return createScale(state.chartRange ?? getFullRange(track), [LEFT, chart.getBoundingClientRect().width - RIGHT]);
}

/** Return the diameters that can be relied on, and the others, each with NaN in place of the rest. */
function splitDiameters(rows) {
  const [reliable, rejected] = [0, 1].map(() => new Float32Array(rows.length).fill(Number.NaN));
  for (const [index, row] of rows.entries()) {
    const { label, correction, pupilRadius } = getAnnotation(row);
    const isReliable = correction || (label ?? getCategory(state.catalog, "verdict", row) === "accept");
    (isReliable ? reliable : rejected)[index] = 2 * (pupilRadius ?? state.catalog.pupil_a[row]);
  }
  return [reliable, rejected];
}

function computeDomain(...candidates) {
  const values = candidates.map((series) => series.filter(Number.isFinite)).find((series) => series.length) ?? [1];
  const [min, max] = [Math.min, Math.max].map((select) => values.reduce((a, b) => select(a, b)));
  const margin = Math.max(0.1 * (max - min), 0.5);
  return [min - margin, max + margin];
}

function createBlinks(track, xScale) {
  const firstFrame = state.catalog.frame[track.rows[0]];
  const [start, end] = getFullRange(track);
  const halfPeriod = (end - start) / track.rows.length / 2;
  return track.blinks.map((frames) => {
    const [left, right] = frames.map((frame, side) => {
      const row = track.rows[clamp(frame - firstFrame, 0, track.rows.length - 1)];
      return clamp(xScale(getTime(track, row) + (side ? halfPeriod : -halfPeriod)), ...xScale.range);
    });
    const width = right > left ? Math.max(right - left, 1) : 0;
    return createSvg("rect", { class: "blink", x: left, y: TOP, width, height: BOTTOM - TOP });
  });
}

function createPlots(track) {
  const xScale = getTimeScale(track);
  const rows = track.rows.filter(
    (row) => getTime(track, row) >= xScale.domain[0] && getTime(track, row) <= xScale.domain[1],
  );
  const xs = rows.map((row) => xScale(getTime(track, row)));
  const [reliable, rejected] = splitDiameters(rows);
  const diameterScale = createScale(computeDomain(reliable, rejected), DIAMETER_RANGE);
  const confidenceScale = createScale([0, 1], CONFIDENCE_RANGE);
  const toPixels = (values) => values.map((value) => diameterScale(clamp(value, ...diameterScale.domain)));
  return [
    ...createBlinks(track, xScale),
    ...createValueAxis(xScale, diameterScale, ["Pupil", "diameter (px)"]),
    ...createValueAxis(xScale, confidenceScale, ["Confidence", "(p_correct)"]),
    ...listTicks(xScale.domain, xScale.range[1] / 90).flatMap((tick) => [
      createSvg("line", { class: "gridline", x1: xScale(tick), x2: xScale(tick), y1: TOP, y2: BOTTOM + 4 }),
      createText(xScale(tick), BOTTOM + 17, "middle", tick),
    ]),
    createText(12, BOTTOM + 17, "start", hasTimes(track) ? "Time (s)" : "Frame"),
    ...(state.run.threshold ? [createHorizontalLine(xScale, confidenceScale(state.run.threshold), "threshold")] : []),
    createSeries(xs, toPixels(reliable), "series", true),
    createSeries(xs, toPixels(rejected), "series rejected", false),
    createSeries(
      xs,
      rows.map((row) => confidenceScale(state.catalog.p_correct[row])),
      "series",
      true,
    ),
  ];
}

function renderChart() {
  getElement("chart-plots").replaceChildren(...(drawn ? createPlots(drawn) : []));
  if (drawn) renderCursor();
}

function renderCursor() {
  const [xScale, time] = [getTimeScale(drawn), getTime(drawn, state.row)];
  const x = xScale(time);
  getElement("chart-cursor").setAttribute("d", x >= LEFT ? `M${x} ${TOP}V${BOTTOM}` : "");
  const { names, frame } = state.catalog;
  getElement("chart-name").textContent = names[state.row] + (drawn.eye && ` eye ${drawn.eye}`);
  getElement("chart-position").textContent =
    `frame ${frame[state.row]}${hasTimes(drawn) ? `, ${time.toFixed(3)} s` : ""}`;
}

function followSelection() {
  const track = findTrack(state.catalog, state.row);
  getElement("video").hidden = !track;
  if (track !== drawn) {
    drawn = track;
    update({ chartRange: null });
  } else if (track) renderCursor();
}

const getPointerTime = (event) => getTimeScale(drawn).invert(event.clientX - chart.getBoundingClientRect().left);

function handleClick(event) {
  const [track, time] = [drawn, getPointerTime(event)];
  const getDistance = (row) => Math.abs(getTime(track, row) - time);
  selectFrame(
    track,
    track.rows.reduce((best, row) => (getDistance(row) < getDistance(best) ? row : best)),
  );
  setViewerOpen(true);
}

function handleWheel(event) {
  event.preventDefault();
  const [[min, max], [start, end], anchor] = [getFullRange(drawn), getTimeScale(drawn).domain, getPointerTime(event)];
  const span = clamp((end - start) * Math.exp(event.deltaY / 300), (2 * (max - min)) / drawn.rows.length, max - min);
  const left = clamp(anchor - ((anchor - start) * span) / (end - start), min, max - span);
  update({ chartRange: span < max - min ? [left, left + span] : null });
}

export function initializeChart() {
  subscribe(["chartRange", "annotations"], renderChart);
  subscribe(["row"], followSelection);
  chart.addEventListener("click", handleClick);
  chart.addEventListener("wheel", handleWheel, { passive: false });
  new ResizeObserver(renderChart).observe(getElement("video"));
}
