// The grid of cards. Only the lines near the viewport exist in the DOM.

import { createCard } from "./card.js";
import { clamp, getElement } from "./dom.js";
import { getLabelName, state, subscribe } from "./state.js";
import { getThumbnail, requestThumbnails } from "./thumbnails.js";

const GAP = 12;
const CAPTION_HEIGHT = 58;
const MAX_HEIGHT = 15_000_000; // browsers limit an element's height, so a longer list scrolls proportionally
const OVERSCAN_LINES = 2;
const [scroller, canvas] = [getElement("grid"), getElement("cards")];
const cards = new Map(); // row -> { element, item }

export function getLayout() {
  const columnCount = Math.max(1, Math.floor((scroller.clientWidth - GAP) / (state.cardWidth + GAP)));
  const viewportHeight = scroller.clientHeight;
  const width = (scroller.clientWidth - GAP) / columnCount - GAP;
  const lineHeight = Math.min(Math.round(0.75 * width) + CAPTION_HEIGHT + GAP, Math.max(viewportHeight - GAP, 100));
  const height = Math.ceil(state.rows.length / columnCount) * lineHeight + GAP;
  const scrollRatio = height > MAX_HEIGHT ? (height - viewportHeight) / (MAX_HEIGHT - viewportHeight) : 1;
  const top = scroller.scrollTop * scrollRatio;
  const getCardTop = (index) => GAP + Math.floor(index / columnCount) * lineHeight - top; // in the viewport
  return { columnCount, width, lineHeight, height, viewportHeight, scrollRatio, top, getCardTop };
}

function listIndices({ columnCount, lineHeight, viewportHeight, top }, overscan) {
  const lines = [Math.floor(top / lineHeight) - overscan, Math.ceil((top + viewportHeight) / lineHeight) + overscan];
  const [start, stop] = lines.map((line) => clamp(line * columnCount, 0, state.rows.length));
  return Array.from({ length: stop - start }, (_, offset) => start + offset);
}

/** Return the indices of the cards whose image is all but completely on screen. */
export function listVisibleIndices() {
  const layout = getLayout();
  const { lineHeight, viewportHeight, getCardTop } = layout;
  const isVisible = (top) => top > -0.15 * lineHeight && top + lineHeight - GAP - CAPTION_HEIGHT <= viewportHeight;
  return listIndices(layout, 0).filter((index) => isVisible(getCardTop(index)));
}

function renderGrid() {
  if (state.isViewerOpen) return requestThumbnails([]);
  const layout = getLayout();
  const indices = listIndices(layout, OVERSCAN_LINES);
  const rows = indices.map((index) => state.rows[index]);
  for (const [row, { element, item }] of cards) {
    if (rows.includes(row) && item === getThumbnail(row)) continue;
    element.remove();
    cards.delete(row);
  }
  const elements = indices.map((index) => renderCard(index, layout));
  // Cards that are in order stay attached, since moving one would cancel a click on it.
  for (const [position, element] of elements.entries()) {
    if (canvas.children[position] !== element) canvas.insertBefore(element, canvas.children[position] ?? null);
  }
  return requestThumbnails([...listIndices(layout, 0).map((index) => state.rows[index]), ...rows]);
}

function renderCard(index, { columnCount, width, lineHeight, getCardTop }) {
  const row = state.rows[index];
  if (!cards.has(row)) cards.set(row, { element: createCard(row, getThumbnail(row)), item: getThumbnail(row) });
  const { element } = cards.get(row);
  element.classList.toggle("selected", index === state.index);
  element.dataset.label = getLabelName(row);
  Object.assign(element.style, {
    left: `${GAP + (index % columnCount) * (width + GAP)}px`,
    top: `${scroller.scrollTop + getCardTop(index)}px`,
    width: `${width}px`,
    height: `${lineHeight - GAP}px`,
  });
  return element;
}

function revealSelection() {
  if (state.isViewerOpen) return;
  canvas.style.height = `${Math.min(getLayout().height, MAX_HEIGHT)}px`;
  const { lineHeight, viewportHeight, scrollRatio, getCardTop } = getLayout();
  const cardTop = getCardTop(state.index);
  scroller.scrollTop += (cardTop - clamp(cardTop, GAP, viewportHeight - lineHeight)) / scrollRatio;
  renderGrid();
}

export function initializeGrid() {
  subscribe(["rows", "index", "cardWidth", "isViewerOpen"], revealSelection);
  subscribe(["thumbnails", "annotations"], renderGrid);
  scroller.addEventListener("scroll", renderGrid);
  new ResizeObserver(revealSelection).observe(scroller);
}
