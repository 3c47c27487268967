// The panel beside the viewer: the assessment of each part, the label and the correction tools.

import { getCurrentDetails } from "./details.js";
import { createElement, getElement } from "./dom.js";
import { createLabelHandler } from "./labeling.js";
import { getAnnotation, getLabelName, state, subscribe } from "./state.js";
import { formatCount, formatName, formatProbability, getLabelQuestion, PART_NAMES } from "./texts.js";

const TOOL_HINTS = {
  "": "",
  edit: "Drag a handle to reshape, or an outline to move it. Shift resizes an ellipse about its center.",
  click: "Click on the pupil to segment again from there.",
};

function createProbabilityRow(key, name, assessment, automatic) {
  const bar = createElement("i");
  bar.style.width = `${100 * assessment[key]}%`;
  return createElement(
    "tr",
    { class: key },
    createElement("th", {}, name),
    createElement("td", { class: "bar" }, createElement("span", {}, bar)),
    createElement("td", {}, formatProbability(assessment[key])),
    automatic && createElement("td", { class: "muted" }, `was ${formatProbability(automatic[key]) || "none"}`),
  );
}

function renderAssessment() {
  const { row, assessment, automatic } = state.details ?? {};
  if (row === undefined) return;
  getElement("viewer-name").textContent = formatName(row);
  getElement("assessment").hidden = !assessment;
  if (!assessment) return;
  getElement("assessment-title").textContent = automatic ? "Assessment of your correction" : "Assessment";
  Object.assign(getElement("verdict"), { className: assessment.verdict, textContent: assessment.verdict });
  getElement("reason").textContent = assessment.reason ?? "";
  const parts = Object.entries({ p_correct: "Overall", ...PART_NAMES }).filter(([key]) => assessment[key] !== null);
  getElement("parts").replaceChildren(...parts.map((part) => createProbabilityRow(...part, assessment, automatic)));
  getElement("question").textContent = automatic
    ? "The automatic result counts as wrong, and your correction is used in its place."
    : getLabelQuestion(assessment.verdict);
}

function renderControls() {
  const isListed = state.row === state.rows[state.index];
  const position = `${formatCount(state.index + 1)} of ${formatCount(state.rows.length)}`;
  getElement("position").textContent = isListed ? position : "not in the list";
  getElement("inspector").dataset.label = getLabelName(state.details?.row);
  getElement("discard").disabled = !getAnnotation(state.row).correction;
  getElement("tool-hint").textContent = TOOL_HINTS[state.tool];
  for (const tool of ["edit", "click"]) getElement(`tool-${tool}`).setAttribute("aria-pressed", state.tool === tool);
}

export function initializeInspector() {
  subscribe(["details"], renderAssessment);
  subscribe(["row", "details", "annotations", "tool"], renderControls);
  for (const [id, label] of [
    ["right", true],
    ["wrong", false],
  ]) {
    getElement(id).addEventListener(
      "click",
      createLabelHandler(() => state.row, getCurrentDetails, label),
    );
  }
  getElement("no-masks").hidden = state.run.hasMasks || state.run.target === "pupil";
  getElement("other-model").hidden = state.run.isSameBundle;
}
