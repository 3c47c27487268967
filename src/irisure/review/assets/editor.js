// The correction tools: dragging outlines, and segmenting again from a click.

import { getViewBox } from "./camera.js";
import { saveShapes, segmentAt } from "./changes.js";
import { getCurrentDetails } from "./details.js";
import { createSvg } from "./dom.js";
import { completeShapes, listHandles, moveHandle, moveShape } from "./geometry.js";
import { setViewerOpen } from "./navigation.js";
import { createOutline } from "./overlay.js";
import { showMessage, state, update } from "./state.js";

const HANDLE_RADIUS = 5.5; // screen pixels
const DRAWING_ORDER = ["iris_boundary", "pupil_boundary", "upper_lid", "lower_lid"];

export function toggleTool(tool) {
  if (state.backend.isReport) return showMessage("A report cannot be corrected. Run irisure review on the run.");
  setViewerOpen(true);
  return update({ tool: state.tool === tool ? "" : tool, draft: null, showOutlines: true });
}

/** Return the shapes to edit. Missing ones are placed at `center`, by default that of the image. */
function getEditableShapes(center) {
  const { shapes, box } = state.details;
  const radius = Math.min(box[2], box[3], center ? getViewBox()[3] : Number.POSITIVE_INFINITY) / 5;
  const circle = { x: box[2] / 2, y: box[3] / 2, ...center, a: radius, b: radius, angle: 0 };
  return completeShapes(center ? {} : shapes, circle, state.run.target);
}

export function createEditor() {
  const shapes = state.draft ?? getEditableShapes();
  const parts = DRAWING_ORDER.filter((part) => shapes[part]);
  const outlines = parts.flatMap((part) => [
    createOutline(shapes[part], { class: `outline ${part}` }),
    createOutline(shapes[part], { class: "hit-area", "data-part": part }),
  ]);
  const r = HANDLE_RADIUS / state.camera.scale;
  const handles = parts.flatMap((part) =>
    listHandles(shapes[part]).map(([cx, cy], index) =>
      createSvg("circle", { cx, cy, r, class: `handle ${part}`, "data-part": part, "data-handle": index }),
    ),
  );
  return createSvg("g", { class: "outlines" }, ...outlines, ...handles);
}

/** Return { move, finish } for dragging the outline or handle `element`, or undefined if it is neither. */
export function startEditing(element) {
  const { part, handle } = element.dataset;
  if (!part) return undefined;
  if (!getCurrentDetails() || state.pendingCount) return { move() {} }; // the shapes are about to be replaced
  const [{ row }, shapes] = [state, state.draft ?? getEditableShapes()];
  return {
    move(dx, dy, { shiftKey }) {
      const shape = handle
        ? moveHandle(shapes[part], Number(handle), dx, dy, shiftKey)
        : moveShape(shapes[part], dx, dy);
      update({ draft: { ...shapes, [part]: shape } });
    },
    async finish() {
      if (state.draft && !(await saveShapes(row, state.draft))) update({ draft: null });
    },
  };
}

export async function segmentFromClick(point) {
  const { row } = state;
  if (!getCurrentDetails() || state.pendingCount) return;
  const annotations = await segmentAt(row, point);
  if (!annotations || row !== state.row) return;
  update({ tool: "edit", draft: annotations.size ? null : getEditableShapes(point) });
  if (!annotations.size)
    showMessage("No eye was found there. Drag these outlines onto it; nothing is saved until you do.");
}
