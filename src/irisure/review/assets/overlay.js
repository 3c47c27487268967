// Draws an item in image coordinates, for cards and the viewer alike.

import { createSvg } from "./dom.js";
import { isCurve, isInside } from "./geometry.js";

export function createImage({ box: [x, y, width, height], source }) {
  return createSvg("image", { x, y, width, height, href: source, preserveAspectRatio: "none" });
}

export function createOutline(shape, attributes) {
  if (isCurve(shape)) return createSvg("polyline", { points: shape.join(" "), ...attributes });
  const { x, y, a, b, angle } = shape;
  return createSvg("ellipse", { cx: x, cy: y, rx: a, ry: b, transform: `rotate(${angle} ${x} ${y})`, ...attributes });
}

export const createMask = ({ mask }) => createSvg("path", { class: "mask", d: mask });

/** Eyelids are drawn only across the iris, since they are estimated from its mask. */
export function createOutlines({ shapes, assessment }) {
  const outlines = Object.entries(shapes).map(([part, shape]) => {
    const visible = isCurve(shape) ? shape.filter((point) => isInside(point, shapes.iris_boundary)) : shape;
    return createOutline(visible, { class: `outline ${part} ${part === assessment.reason ? "likely-error" : ""}` });
  });
  return createSvg("g", { class: "outlines" }, ...outlines);
}
