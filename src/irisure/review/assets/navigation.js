// The query, the selection and the viewer's visibility. They are mirrored in the address, for Back and reload.

import { countRows, filterRows, findTrack, getCategory, searchRows, sortRows } from "./catalog.js";
import { clamp } from "./dom.js";
import { DEFAULT_QUERY, getLabelName, showMessage, state, subscribe, update } from "./state.js";

const ADDRESS_DELAY_MS = 150; // browsers limit the rate of history updates
let addressTimer = 0;

function runQuery(query) {
  const { catalog, backend } = state;
  const matches = searchRows(catalog, query);
  // A report lists the rows that it has no image of only where the user asks for them by name.
  const hidesOmitted = backend.isReport && !query.search && !query.track;
  const predicates = [
    ...["verdict", "reason"].map((name) => query[name] && ((row) => getCategory(catalog, name, row) === query[name])),
    query.label && ((row) => getLabelName(row) === query.label),
  ].filter(Boolean);
  const filtered = predicates.reduce(filterRows, matches);
  const rows = sortRows(
    catalog,
    hidesOmitted ? filterRows(filtered, backend.hasImage) : filtered,
    query.order,
    state.suggestions,
  );
  return { query, rows, counts: { ...countRows(catalog, matches), omitted: filtered.length - rows.length } };
}

const createSelection = (rows, index) => ({ index, row: rows[index] ?? null, isAtEnd: false });

async function loadSuggestions(query) {
  if (query.order === "suggested" && !state.suggestions.length) {
    update({ suggestions: await state.backend.loadSuggestions() });
  }
}

/** Change the query, and select the index that `findIndex` returns for its rows, by default the first. */
export async function changeQuery(changes, findIndex = () => 0) {
  if (changes.order === "suggested") await loadSuggestions(changes);
  const result = runQuery({ ...state.query, ...changes });
  if (!("search" in changes && changes.search && state.query.search)) pushAddress(); // one entry per typed word
  const index = Math.max(findIndex(result.rows), 0);
  update({
    ...result,
    ...createSelection(result.rows, index),
    isViewerOpen: state.isViewerOpen && result.rows.length > 0,
  });
}

export function selectIndex(index) {
  update(createSelection(state.rows, clamp(index, 0, state.rows.length - 1)));
}

/** Select `row`. The viewer opens for a row that is not in the list. */
export function selectRow(row) {
  const index = state.rows.indexOf(row);
  if (index >= 0) selectIndex(index);
  else update({ row, isAtEnd: false, isViewerOpen: true });
}

export function selectNextSuggestion() {
  const findUnlabeled = (rows) => rows.findIndex((row) => getLabelName(row) === "unlabeled");
  return changeQuery({ ...DEFAULT_QUERY, order: "suggested" }, findUnlabeled);
}

/** List the frames of `track` in order, so that the arrow keys step through them. */
export function selectFrame(track, row) {
  const query = { ...DEFAULT_QUERY, track: track.id, order: "row" };
  if (Object.keys(query).every((key) => query[key] === state.query[key])) selectRow(row);
  else changeQuery(query, (rows) => rows.indexOf(row));
}

/** Show a neighboring frame in the viewer, without losing the position in the list. */
export function stepFrame(offset) {
  const track = findTrack(state.catalog, state.row);
  if (!track) return;
  const row = track.rows[track.rows.indexOf(state.row) + offset];
  if (row === undefined) showMessage(offset < 0 ? "This is the first frame." : "This is the last frame.");
  else if (state.query.track) selectRow(row);
  else update({ row, isAtEnd: false, isViewerOpen: true });
}

export function setViewerOpen(isViewerOpen) {
  if (isViewerOpen === state.isViewerOpen || state.row === null) return;
  pushAddress();
  update({ isViewerOpen, row: isViewerOpen ? state.row : (state.rows[state.index] ?? null), tool: "", draft: null });
}

function formatAddress() {
  const entries = Object.entries(state.query).filter(([key, value]) => value !== DEFAULT_QUERY[key]);
  const view = state.isViewerOpen ? [["view", "1"]] : [];
  return `#${new URLSearchParams([...entries, ["row", state.row ?? ""], ...view])}`;
}

function pushAddress() {
  history.replaceState(null, "", formatAddress());
  history.pushState(null, "", formatAddress());
}

async function readAddress() {
  clearTimeout(addressTimer);
  const parameters = new URLSearchParams(location.hash.slice(1));
  const query = Object.fromEntries(
    Object.entries(DEFAULT_QUERY).map(([key, value]) => [key, parameters.get(key) ?? value]),
  );
  await loadSuggestions(query);
  const result = runQuery(query);
  const index = result.rows.indexOf(Number.parseInt(parameters.get("row"), 10));
  const isViewerOpen = parameters.has("view") && index >= 0;
  update({ ...result, ...createSelection(result.rows, Math.max(index, 0)), isViewerOpen });
}

export async function initializeNavigation() {
  await readAddress();
  window.addEventListener("popstate", readAddress);
  const writeAddress = () => history.replaceState(null, "", formatAddress());
  subscribe(["query", "isViewerOpen"], writeAddress);
  subscribe(["row"], () => {
    clearTimeout(addressTimer);
    addressTimer = setTimeout(writeAddress, ADDRESS_DELAY_MS);
  });
}
