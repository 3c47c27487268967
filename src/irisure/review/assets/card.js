// One card of the grid.

import { getCategory } from "./catalog.js";
import { createElement, createSvg } from "./dom.js";
import { createLabelHandler } from "./labeling.js";
import { selectRow, setViewerOpen } from "./navigation.js";
import { createImage, createMask, createOutlines } from "./overlay.js";
import { state } from "./state.js";
import { formatName, formatProbability, getLabelQuestion } from "./texts.js";

/** `item` is undefined while the thumbnail loads. */
export function createCard(row, item) {
  const [verdict, reason] = ["verdict", "reason"].map((name) => getCategory(state.catalog, name, row));
  const createLabelButton = (label, name, text) => {
    const onclick = createLabelHandler(
      () => row,
      () => item,
      label,
    );
    return createElement("button", { class: name, title: getLabelQuestion(verdict), tabindex: -1, onclick }, text);
  };
  const probability = formatProbability(state.catalog.p_correct[row]);
  const facts = createElement(
    "div",
    { class: "facts" },
    createElement("b", { class: verdict }, verdict),
    createElement("span", { class: "probability", title: "Probability that the outlines are right" }, probability),
    createElement("span", { class: "reason" }, reason),
  );
  const footer = createElement(
    "div",
    { class: "facts" },
    createElement("span", { class: "name", title: formatName(row) }, createElement("bdi", {}, formatName(row))),
    item?.source && createLabelButton(true, "right", "Right"),
    item?.source && createLabelButton(false, "wrong", "Wrong"),
    createElement("span", { class: "badge" }, "Corrected"),
  );
  const card = createElement(
    "figure",
    { "data-row": row },
    createPreview(item),
    createElement("figcaption", {}, facts, footer),
  );
  card.addEventListener("click", (event) => {
    selectRow(row);
    if (event.target.closest(".preview")) setViewerOpen(true);
  });
  return card;
}

function createPreview(item) {
  if (!item?.source) return createElement("div", { class: "preview placeholder" }, item?.error);
  return createSvg(
    "svg",
    { class: "preview", viewBox: item.box.join(" ") },
    createImage(item),
    createMask(item),
    createOutlines(item),
  );
}
