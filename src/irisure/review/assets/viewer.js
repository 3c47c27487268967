// The image at full resolution, with pointer input for zoom, pan and the correction tools.

import { fitEye, getViewBox, toImagePoint, zoomBy } from "./camera.js";
import { findTrack } from "./catalog.js";
import { getCurrentDetails } from "./details.js";
import { getElement } from "./dom.js";
import { createEditor, segmentFromClick, startEditing } from "./editor.js";
import { createImage, createMask, createOutlines } from "./overlay.js";
import { state, subscribe, update } from "./state.js";

const DRAG_THRESHOLD = 3; // screen pixels; a shorter movement is a click
const MIN_PIXELATED_SCALE = 6;
const stage = getElement("stage");
let displayed = null; // the details that the camera was last checked for

function renderImage() {
  const [previous, { details }] = [displayed, state];
  displayed = state.isViewerOpen ? details : null;
  getElement("stage-error").textContent = displayed?.error ?? "";
  getElement("image-layer").replaceChildren(...(displayed?.source ? [createImage(details), createMask(details)] : []));
  if (displayed?.source && !(previous?.source && canKeepCamera(previous, details))) fitEye();
}

/** The view stays still during a correction, and from frame to frame while the eye is in it. */
function canKeepCamera(previous, details) {
  const track = findTrack(state.catalog, details.row);
  if (previous.row !== details.row && !(track && track === findTrack(state.catalog, previous.row))) return false;
  const [[left, top, width, height], { x, y }] = [getViewBox(), details.shapes.pupil_boundary ?? state.camera];
  return x > left && x < left + width && y > top && y < top + height;
}

function renderOutlines() {
  const isReady = state.isViewerOpen && state.details?.source && state.camera;
  const createLayer = () => (state.tool === "edit" ? createEditor() : createOutlines(state.details));
  getElement("outline-layer").replaceChildren(...(isReady ? [createLayer()] : []));
  if (!isReady) return;
  stage.setAttribute("viewBox", getViewBox().join(" "));
  stage.classList.toggle("pixelated", state.camera.scale >= MIN_PIXELATED_SCALE);
  getElement("zoom").textContent = `${Math.round(100 * state.camera.scale)}%`;
}

function renderStatus() {
  stage.dataset.tool = state.tool;
  stage.classList.toggle("has-draft", Boolean(state.draft));
  stage.setAttribute("aria-busy", !getCurrentDetails() || state.pendingCount > 0);
}

function startPanning() {
  const { camera } = state;
  return { move: (dx, dy) => update({ camera: { ...camera, x: camera.x - dx, y: camera.y - dy } }) };
}

function handlePointerDown(down) {
  if (down.button !== 0 || !state.details?.source) return;
  const [drag, listeners] = [startEditing(down.target) ?? startPanning(), new AbortController()];
  const listen = (type, listener) => stage.addEventListener(type, listener, { signal: listeners.signal });
  stage.setPointerCapture(down.pointerId);
  listen("pointermove", (event) => {
    const [dx, dy] = [event.clientX - down.clientX, event.clientY - down.clientY];
    if (Math.hypot(dx, dy) >= DRAG_THRESHOLD) update({ isDragging: true });
    if (state.isDragging) drag.move(dx / state.camera.scale, dy / state.camera.scale, event);
  });
  const stop = (event) => {
    listeners.abort();
    if (state.isDragging) drag.finish?.();
    else if (state.tool === "click" && event.type === "pointerup") segmentFromClick(toImagePoint(down));
    update({ isDragging: false });
  };
  listen("pointerup", stop);
  listen("pointercancel", stop);
}

function handleWheel(event) {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
  if (state.camera && !state.isDragging) zoomBy(Math.exp(-pixels / (event.ctrlKey ? 100 : 400)), toImagePoint(event));
}

function renderPointerPosition(event) {
  const { x, y } = state.camera ? toImagePoint(event) : { x: 0, y: 0 };
  getElement("pointer-position").textContent = `x ${Math.round(x)}  y ${Math.round(y)}`;
}

export function initializeViewer() {
  subscribe(["details", "isViewerOpen"], renderImage);
  subscribe(["details", "isViewerOpen", "camera", "tool", "draft"], renderOutlines);
  subscribe(["details", "row", "annotations", "tool", "draft", "pendingCount"], renderStatus);
  stage.addEventListener("pointerdown", handlePointerDown);
  stage.addEventListener("pointermove", renderPointerPosition);
  stage.addEventListener("wheel", handleWheel, { passive: false });
  new ResizeObserver(renderOutlines).observe(stage.parentElement);
}
