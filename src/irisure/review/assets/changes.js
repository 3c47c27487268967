// Saves labels and corrections in order, and undoes them. The page shows a change only once it is saved.

import { selectRow } from "./navigation.js";
import { getAnnotation, showMessage, state, update } from "./state.js";
import { formatCount, formatName } from "./texts.js";

let queue = Promise.resolve();

export function mergeAnnotations(annotations) {
  update({ annotations: new Map([...state.annotations, ...annotations]) });
}

/** Run `action` after all earlier ones, and return its result, or undefined if it fails. */
export function enqueue(action) {
  update({ pendingCount: state.pendingCount + 1 });
  queue = queue
    .then(action)
    .catch((error) => showMessage(`Not saved: ${error.message}`, true))
    .finally(() => update({ pendingCount: state.pendingCount - 1 }));
  return queue;
}

/** Call `save`, which changes `field` of some rows, and record their old values on `stack`. */
async function applyChange(field, save, stack) {
  const annotations = await save();
  const values = Array.from(annotations.keys(), (row) => [row, getAnnotation(row)[field]]);
  const isChanged = values.some(([row, value]) => annotations.get(row)[field] !== value);
  mergeAnnotations(annotations);
  if (isChanged) update({ [stack]: [...state[stack], { field, values }] });
  return annotations;
}

function commitChange(field, save) {
  return enqueue(async () => {
    const annotations = await applyChange(field, save, "undoStack");
    update({ redoStack: [], ...(state.message?.isError && { message: null }) });
    return annotations;
  });
}

/** `labels` holds [row, true, false or null]. */
export const saveLabels = (labels) => commitChange("label", () => state.backend.saveLabels(labels));
export const saveShapes = (row, shapes) => commitChange("correction", () => state.backend.saveShapes(row, shapes));
export const segmentAt = (row, point) => commitChange("correction", () => state.backend.segmentAt(row, point));
export const discardCorrection = (row) => commitChange("correction", () => state.backend.selectCorrection(row, null));

function revertChange(source, destination, verb) {
  return enqueue(async () => {
    const change = state[source].at(-1);
    if (!change) return showMessage(`Nothing to ${verb.toLowerCase()}.`);
    const { field, values } = change;
    const save = () =>
      field === "label" ? state.backend.saveLabels(values) : state.backend.selectCorrection(...values[0]);
    await applyChange(field, save, destination);
    update({ [source]: state[source].slice(0, -1) });
    if (values.length > 1) return showMessage(`${verb}: ${formatCount(values.length)} labels`);
    selectRow(values[0][0]);
    return showMessage(`${verb}: ${field} of ${formatName(values[0][0])}`);
  });
}

export const undo = () => revertChange("undoStack", "redoStack", "Undo");
export const redo = () => revertChange("redoStack", "undoStack", "Redo");
