// Axes and decimated series for the chart.

import { createSvg } from "./dom.js";

/** Return a linear function from `domain` to `range`, which keeps both as properties. */
export function createScale(domain, range) {
  const factor = (range[1] - range[0]) / (domain[1] - domain[0] || 1);
  const invert = (position) => domain[0] + (position - range[0]) / factor;
  return Object.assign((value) => range[0] + (value - domain[0]) * factor, { domain, range, invert });
}

/** Return up to about `count` multiples of 1, 2 or 5 times a power of ten. */
export function listTicks([min, max], count) {
  const power = 10 ** Math.floor(Math.log10((max - min || 1) / count));
  const step = power * [1, 2, 5, 10].find((factor) => (max - min) / (power * factor) <= count);
  const first = Math.ceil(min / step);
  const length = Math.floor(max / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(10)));
}

export const createText = (x, y, anchor, text) => createSvg("text", { x, y, "text-anchor": anchor }, String(text));

export function createHorizontalLine(xScale, y, className) {
  return createSvg("line", { class: className, x1: xScale.range[0], x2: xScale.range[1], y1: y, y2: y });
}

export function createValueAxis(xScale, yScale, titleLines) {
  const ticks = listTicks(yScale.domain, 3).flatMap((tick) => [
    createHorizontalLine(xScale, yScale(tick), "gridline"),
    createText(xScale.range[0] - 6, yScale(tick) + 4, "end", tick),
  ]);
  const middle = (yScale.range[0] + yScale.range[1]) / 2;
  return [...ticks, ...titleLines.map((line, index) => createText(12, middle - 3 + 14 * index, "start", line))];
}

/** Draw the minimum and maximum of each pixel column, so that a single outlier stays visible. NaN leaves a gap. */
export function createSeries(xs, ys, className, isConnected) {
  let [path, isGap] = ["", true];
  for (let start = 0, stop = 0; start < xs.length; start = stop) {
    let [min, max] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
    do {
      if (!Number.isNaN(ys[stop])) [min, max] = [Math.min(min, ys[stop]), Math.max(max, ys[stop])];
      stop++;
    } while (xs[stop] < xs[start] + 1);
    if (min <= max) path += `${isGap ? "M" : "L"}${xs[start].toFixed(1)} ${min.toFixed(1)}V${max.toFixed(1)}`;
    isGap = min > max || !isConnected;
  }
  return createSvg("path", { class: className, d: path });
}
