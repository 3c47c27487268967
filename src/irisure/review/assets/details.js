// Loads the selected row at full resolution, and its neighbors' images in advance.

import { getAnnotation, state, subscribe, update } from "./state.js";

const MAX_CACHED_IMAGES = 12;
const images = new Map(); // row -> promise of a URL
let isLoading = false;

/** Return the item that the viewer shows, unless it belongs to another row or correction than the selected one. */
export function getCurrentDetails() {
  const { details, row } = state;
  return details?.row === row && details.correction === getAnnotation(row).correction ? details : undefined;
}

function loadImage(row) {
  const promise = images.get(row) ?? decodeImage(row);
  images.delete(row);
  images.set(row, promise);
  promise.catch(() => images.delete(row));
  if (images.size > MAX_CACHED_IMAGES) {
    const [oldestRow, oldest] = images.entries().next().value;
    images.delete(oldestRow);
    oldest.then(URL.revokeObjectURL, () => {});
  }
  return promise;
}

async function decodeImage(row) {
  const image = Object.assign(new Image(), { src: await state.backend.loadImage(row) });
  await image.decode();
  return image.src;
}

/** One request runs at a time, so that holding a key skips rows instead of queueing them. */
async function loadDetails() {
  if (isLoading || !state.isViewerOpen || getCurrentDetails()) return;
  isLoading = true;
  const { row } = state;
  const details = { row, correction: getAnnotation(row).correction };
  try {
    const item = await state.backend.loadDetails(row);
    Object.assign(details, item, item.error ? {} : { source: await loadImage(row) });
  } catch (error) {
    details.error = error.message;
  }
  isLoading = false;
  update({ details, draft: null });
  const nextRow = state.rows[state.index + 1];
  if (getCurrentDetails() && nextRow !== undefined && !state.backend.isReport) loadImage(nextRow);
}

export function initializeDetails() {
  subscribe(["row", "isViewerOpen", "annotations", "details"], loadDetails);
}
