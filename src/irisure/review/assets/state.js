// The page's one state object. Views subscribe to its keys, and only `update` changes it.

export const DEFAULT_QUERY = { verdict: "", reason: "", label: "", search: "", track: "", order: "worst" };

export const state = {
  backend: null, // the server, or the data inside a report
  run: null,
  catalog: null,
  suggestions: [],
  annotations: new Map(), // row -> { label, correction, pupilRadius }
  pendingCount: 0, // changes that are not saved yet
  undoStack: [],
  redoStack: [],

  query: DEFAULT_QUERY,
  rows: [], // the result of `query`; labeling does not change it, so cards never move under the user
  counts: {},
  index: 0, // into `rows`
  row: null, // `rows[index]`, unless the viewer has stepped to another frame
  isAtEnd: false, // the last row was labeled with a key, which must not label it again

  thumbnails: new Map(), // row -> item
  cardWidth: 250,
  showOutlines: true,
  showMask: true,

  isViewerOpen: false,
  details: null, // the item that the viewer shows, with its `row`
  camera: null, // { x, y, scale }: the image point at the center, and screen pixels per image pixel
  tool: "", // "edit", "click", or "" to pan
  draft: null, // shapes that are being dragged, or not saved yet
  isDragging: false,
  chartRange: null, // [start, end] on the time axis
  message: null, // { text, isError }
};

const subscribers = [];

/** Call `render` now, and after each update of one of `keys`. */
export function subscribe(keys, render) {
  subscribers.push({ keys, render });
  render();
}

export function update(changes) {
  Object.assign(state, changes);
  for (const { keys, render } of subscribers) {
    if (keys.some((key) => key in changes)) render();
  }
}

export function showMessage(text, isError = false) {
  update({ message: { text, isError } });
}

export function getAnnotation(row) {
  return state.annotations.get(row) ?? { label: null, correction: null };
}

/** Return "unlabeled", "right", "wrong" or "corrected". */
export function getLabelName(row) {
  const { label, correction } = getAnnotation(row);
  if (correction) return "corrected";
  if (label === null) return "unlabeled";
  return label ? "right" : "wrong";
}
