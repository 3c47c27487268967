// Loads the thumbnails that the grid needs now, a few at a time, so that scrolling leaves no backlog.

import { getAnnotation, state, update } from "./state.js";

const MAX_REQUESTS = 2;
const MAX_CACHED = 1000;
const loadingRows = new Set();
let neededRows = [];

/** Return the row's thumbnail, unless it is not loaded or shows another correction. */
export function getThumbnail(row) {
  const item = state.thumbnails.get(row);
  return item?.correction === getAnnotation(row).correction ? item : undefined;
}

export function requestThumbnails(rows) {
  neededRows = rows;
  for (const row of rows) {
    if (loadingRows.size < MAX_REQUESTS && !loadingRows.has(row) && !getThumbnail(row)) loadThumbnail(row);
  }
}

async function loadThumbnail(row) {
  loadingRows.add(row);
  const { correction } = getAnnotation(row);
  const item = await state.backend.loadThumbnail(row).catch((error) => ({ error: error.message }));
  loadingRows.delete(row);
  const entries = [...state.thumbnails].filter(([cachedRow]) => cachedRow !== row).slice(-MAX_CACHED);
  update({ thumbnails: new Map([...entries, [row, { ...item, correction }]]) });
  requestThumbnails(neededRows);
}
