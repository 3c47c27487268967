// Labels only a result whose image the user can see, since a wrong label would mislead `calibrate`.

import { saveLabels } from "./changes.js";
import { selectIndex } from "./navigation.js";
import { getAnnotation, showMessage, state, update } from "./state.js";

/** Set the label of `row`, which is drawn from `item`. Return whether the user is done with the row. */
export function labelRow(row, item, label) {
  if (!item || item.error) {
    showMessage(item ? "A result without an image cannot be labeled." : "Not labeled: the image is still loading.");
    return false;
  }
  if (!getAnnotation(row).correction) {
    saveLabels([[row, label]]);
    return true;
  }
  if (label !== false) showMessage("A corrected result counts as wrong. Discard the correction to label it otherwise.");
  return label === false;
}

/** Label the selected row with a key, and move on unless the label is removed. */
export function labelSelection(item, label) {
  if (state.isAtEnd && label !== null) {
    showMessage("End of the list: nothing was labeled. Press U to remove the last label.");
  } else if (labelRow(state.row, item, label)) {
    if (label === null) update({ isAtEnd: false });
    else if (state.row === state.rows[state.index] && state.index === state.rows.length - 1) {
      update({ isAtEnd: true });
      showMessage("End of the list.");
    } else selectIndex(state.row === state.rows[state.index] ? state.index + 1 : state.index);
  }
}

/** Return a click handler that toggles `label`. A double click's second click may land on another view's button. */
export function createLabelHandler(getRow, getItem, label) {
  return (event) => {
    if (event.detail <= 1) labelRow(getRow(), getItem(), getAnnotation(getRow()).label === label ? null : label);
  };
}
