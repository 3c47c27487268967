// The controls around the grid and the viewer. They are always drawn from the state, never the other way.

import { getElement } from "./dom.js";
import { loadLabels } from "./labels-file.js";
import { changeQuery } from "./navigation.js";
import { DEFAULT_QUERY, state, subscribe, update } from "./state.js";
import { formatCount } from "./texts.js";

const MESSAGE_DURATION_MS = 5000;
const orderButtons = document.querySelectorAll("[data-order]");
let messageTimer = 0;

function renderQuery() {
  const { query, rows, counts, run } = state;
  if (getElement("search").value !== query.search) getElement("search").value = query.search;
  for (const button of orderButtons) button.setAttribute("aria-pressed", button.dataset.order === query.order);
  const total = `${formatCount(run.rowCount)} result${run.rowCount === 1 ? "" : "s"}`;
  getElement("result-count").textContent =
    rows.length < run.rowCount ? `${formatCount(rows.length)} of ${total}` : total;
  getElement("clear-filters").hidden = Object.keys(query).every(
    (key) => key === "order" || query[key] === DEFAULT_QUERY[key],
  );
  getElement("no-results").hidden = rows.length > 0;
  getElement("omitted").hidden = !counts.omitted;
  getElement("omitted-count").textContent = formatCount(counts.omitted);
}

function renderLayout() {
  document.body.classList.toggle("is-viewing", state.isViewerOpen);
  for (const [layer, isShown] of Object.entries({ outlines: state.showOutlines, mask: state.showMask })) {
    document.body.classList.toggle(`hides-${layer}`, !isShown);
    getElement(`show-${layer}`).setAttribute("aria-pressed", isShown);
  }
}

function renderProgress() {
  const annotations = [...state.annotations.values()].filter(({ label, correction }) => label !== null || correction);
  const correctedCount = annotations.filter(({ correction }) => correction).length;
  const corrected = state.backend.isReport ? "" : `, ${formatCount(correctedCount)} corrected`;
  let status = state.backend.isReport ? "kept in this browser" : "saved in the run";
  if (state.backend.hasUnsavedLabels?.()) status = "lost on closing unless downloaded";
  getElement("progress").textContent =
    `${formatCount(annotations.length - correctedCount)} labeled${corrected} · ${status}`;
  getElement("progress").setAttribute("aria-busy", state.pendingCount > 0);
  getElement("undo").disabled = !state.undoStack.length;
  getElement("redo").disabled = !state.redoStack.length;
}

/** An error stays until it is clicked, or a later change is saved. */
export function renderMessage() {
  const { text, isError } = state.message ?? {};
  Object.assign(getElement("message"), { textContent: text ?? "", className: isError ? "is-error" : "" });
  clearTimeout(messageTimer);
  if (text && !isError) messageTimer = setTimeout(() => update({ message: null }), MESSAGE_DURATION_MS);
}

export function initializeToolbar() {
  subscribe(["query"], renderQuery);
  subscribe(["isViewerOpen", "showOutlines", "showMask"], renderLayout);
  subscribe(["annotations", "pendingCount", "undoStack", "redoStack"], renderProgress);
  for (const button of orderButtons)
    button.addEventListener("click", () => changeQuery({ order: button.dataset.order }));
  getElement("search").addEventListener("input", ({ target }) => changeQuery({ search: target.value }));
  getElement("message").addEventListener("click", () => update({ message: null }));
  getElement("labels-file").addEventListener("change", async ({ target }) => {
    if (target.files.length) await loadLabels(target.files[0]);
    target.value = "";
  });
}
