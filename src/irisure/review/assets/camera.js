// Zoom and pan of the viewer.

import { clamp, getElement } from "./dom.js";
import { state, update } from "./state.js";

const MAX_SCALE = 64;
const MARGINS = { iris_boundary: 1.45, pupil_boundary: 3 }; // half the view's height, in radii
const stage = getElement("stage");

function computeImageCamera() {
  const [x, y, width, height] = state.details.box;
  const bounds = stage.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2, scale: Math.min(bounds.width / width, bounds.height / height) };
}

export function fitImage() {
  if (state.details?.box) update({ camera: computeImageCamera() });
}

export function fitEye() {
  const part = Object.keys(MARGINS).find((name) => state.details?.shapes?.[name]);
  if (!part) return fitImage();
  const { x, y, a, b } = state.details.shapes[part];
  const bounds = stage.getBoundingClientRect();
  const scale = Math.min(Math.min(bounds.width, bounds.height) / (2 * MARGINS[part] * Math.max(a, b)), MAX_SCALE);
  if (scale <= computeImageCamera().scale) return fitImage();
  // Off center rather than beyond the image's border.
  const [left, top, width, height] = state.details.box;
  const confine = (value, start, length, viewLength) => {
    const margin = Math.min(viewLength / scale, length) / 2;
    return clamp(value, start + margin, start + length - margin);
  };
  const center = { x: confine(x, left, width, bounds.width), y: confine(y, top, height, bounds.height) };
  return update({ camera: { ...center, scale } });
}

/** Zoom by `factor`, keeping the image point `anchor` where it is on the screen. */
export function zoomBy(factor, anchor = state.camera) {
  if (!state.details?.box) return;
  const { x, y, scale } = state.camera;
  const ratio = scale / clamp(scale * factor, computeImageCamera().scale / 2, MAX_SCALE);
  update({
    camera: { x: anchor.x + (x - anchor.x) * ratio, y: anchor.y + (y - anchor.y) * ratio, scale: scale / ratio },
  });
}

export function toImagePoint({ clientX, clientY }) {
  const [{ x, y, scale }, bounds] = [state.camera, stage.getBoundingClientRect()];
  return {
    x: x + (clientX - bounds.left - bounds.width / 2) / scale,
    y: y + (clientY - bounds.top - bounds.height / 2) / scale,
  };
}

/** Return [x, y, width, height] of the visible part of the image plane. */
export function getViewBox() {
  const [{ x, y, scale }, { width, height }] = [state.camera, stage.getBoundingClientRect()];
  return [x - width / scale / 2, y - height / scale / 2, width / scale, height / scale];
}
