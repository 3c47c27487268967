// Wording that several views share.

import { state } from "./state.js";

export const PART_NAMES = { p_pupil: "Pupil", p_iris: "Limbus", p_eyelids: "Eyelids" };
export const TARGET_PARTS = { all: "pupil, limbus and eyelids", pupil: "pupil", iris: "limbus and eyelids" };

export const formatCount = (count) => count.toLocaleString("en");

/** Round down, so that a probability below the threshold never reads as the threshold. */
export function formatProbability(probability) {
  return Number.isFinite(probability) ? (Math.floor(probability * 1000 + 1e-3) / 1000).toFixed(3) : "";
}

export function formatName(row) {
  const { names, frame, eye } = state.catalog;
  const frameSuffix = Number.isNaN(frame[row]) ? "" : ` #${frame[row]}`;
  return names[row] + frameSuffix + (Number.isNaN(eye[row]) ? "" : ` eye ${eye[row]}`);
}

export function getLabelQuestion(verdict) {
  if (verdict === "no_eye") return "Is it right that there is no open eye?";
  return state.run.target === "pupil"
    ? "Is the pupil's outline right?"
    : `Are the ${TARGET_PARTS[state.run.target]} right?`;
}
