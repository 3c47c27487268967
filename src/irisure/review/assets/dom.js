// DOM construction. Text is only ever added as text nodes, so file names cannot become markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, attributes = {}, ...children) {
  return populate(document.createElement(tag), attributes, children);
}

export function createSvg(tag, attributes = {}, ...children) {
  return populate(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function populate(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.filter(Boolean));
  return element;
}

/** Replace the children of `parent`, and keep the keyboard focus on the element with the same id. */
export function replaceKeepingFocus(parent, children) {
  const focusedId = parent.contains(document.activeElement) && document.activeElement.id;
  parent.replaceChildren(...children);
  if (focusedId) getElement(focusedId)?.focus();
}

export const clamp = (value, min, max) => Math.max(min, Math.min(max, value));
