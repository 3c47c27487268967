// Every command, and the keys and buttons that run it. A button names its command in `data-command`.

import { fitEye, fitImage, zoomBy } from "./camera.js";
import { discardCorrection, redo, undo } from "./changes.js";
import { getCurrentDetails } from "./details.js";
import { clamp, getElement } from "./dom.js";
import { toggleTool } from "./editor.js";
import { getLayout, listVisibleIndices } from "./grid.js";
import { labelSelection } from "./labeling.js";
import { downloadLabels } from "./labels-file.js";
import { changeQuery, selectIndex, selectNextSuggestion, setViewerOpen, stepFrame } from "./navigation.js";
import { DEFAULT_QUERY, getLabelName, showMessage, state, update } from "./state.js";
import { getThumbnail } from "./thumbnails.js";

/** Return whether the selection is on screen. If it is not, move it to a card that is. */
function ensureSelectionVisible() {
  if (state.isViewerOpen) return true;
  const indices = listVisibleIndices();
  if (indices.includes(state.index)) return true;
  selectIndex(indices.find((index) => getLabelName(state.rows[index]) === "unlabeled") ?? indices[0] ?? state.index);
  return false;
}

function label(value) {
  if (state.row === null) return;
  if (ensureSelectionVisible())
    labelSelection(state.isViewerOpen ? getCurrentDetails() : getThumbnail(state.row), value);
  else showMessage("Nothing was labeled, since the selected card was off screen. The outlined card is selected now.");
}

function move(offset) {
  if (ensureSelectionVisible()) selectIndex(state.index + offset);
}

const moveLines = (count) => move(count * (state.isViewerOpen ? 1 : getLayout().columnCount));

function zoom(factor) {
  if (state.isViewerOpen) zoomBy(factor ** 2);
  else update({ cardWidth: clamp(state.cardWidth * factor, 200, 640) });
}

const COMMANDS = {
  next: () => move(1),
  previous: () => move(-1),
  down: () => moveLines(1),
  up: () => moveLines(-1),
  pageDown: () => moveLines(state.isViewerOpen ? 10 : 2),
  pageUp: () => moveLines(state.isViewerOpen ? -10 : -2),
  first: () => selectIndex(0),
  last: () => selectIndex(state.rows.length - 1),
  nextFrame: () => stepFrame(1),
  previousFrame: () => stepFrame(-1),
  zoomIn: () => zoom(1.25),
  zoomOut: () => zoom(0.8),
  right: () => label(true),
  wrong: () => label(false),
  unlabel: () => label(null),
  suggest: selectNextSuggestion,
  toggleViewer: () => ensureSelectionVisible() && setViewerOpen(!state.isViewerOpen),
  close: () => setViewerOpen(false),
  escape: () => (state.tool ? update({ tool: "", draft: null }) : setViewerOpen(false)),
  fitEye,
  fitImage,
  outlines: () => update({ showOutlines: !state.showOutlines }),
  mask: () => update({ showMask: !state.showMask }),
  edit: () => ensureSelectionVisible() && toggleTool("edit"),
  click: () => ensureSelectionVisible() && toggleTool("click"),
  discard: () => discardCorrection(state.row),
  undo,
  redo,
  download: downloadLabels,
  load: () => getElement("labels-file").click(),
  search: () => getElement("search").select(),
  clearFilters: () => changeQuery({ ...DEFAULT_QUERY, order: state.query.order }),
  help: () => getElement("help").showModal(),
};

// Holding a key repeats only these.
const REPEATING_KEYS = {
  arrowright: "next",
  arrowleft: "previous",
  arrowdown: "down",
  arrowup: "up",
  pagedown: "pageDown",
  pageup: "pageUp",
  ".": "nextFrame",
  ",": "previousFrame",
  "+": "zoomIn",
  "=": "zoomIn",
  "-": "zoomOut",
};
const KEYS = {
  ...REPEATING_KEYS,
  home: "first",
  end: "last",
  r: "right",
  w: "wrong",
  u: "unlabel",
  n: "suggest",
  z: "toggleViewer",
  enter: "toggleViewer",
  escape: "escape",
  f: "fitEye",
  0: "fitImage",
  o: "outlines",
  m: "mask",
  e: "edit",
  c: "click",
  s: "download",
  "/": "search",
  "?": "help",
};

function findCommand({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  if (altKey) return undefined;
  return (ctrlKey || metaKey ? { z: shiftKey ? "redo" : "undo", y: "redo" } : KEYS)[key.toLowerCase()];
}

function handleKey(event) {
  if (event.target.id === "search") {
    if (["Enter", "Escape", "ArrowDown"].includes(event.key) && !event.isComposing) {
      event.preventDefault();
      event.target.blur();
    }
    return;
  }
  const command = findCommand(event);
  const activatesButton = event.key === "Enter" && event.target.matches("button");
  if (!command || activatesButton || getElement("help").open || state.isDragging) return;
  event.preventDefault();
  if (!event.repeat || event.key.toLowerCase() in REPEATING_KEYS) COMMANDS[command]();
}

function handleClick(event) {
  const button = event.target.closest("button");
  if (button && event.detail && !button.closest("dialog")) document.activeElement.blur(); // so that Enter opens a card
  COMMANDS[button?.dataset.command]?.();
}

export function initializeCommands() {
  document.addEventListener("keydown", handleKey);
  document.addEventListener("click", handleClick);
}
