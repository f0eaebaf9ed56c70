// Small typed helpers over the document and its canvases.

export const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [root]
 * @returns {T}
 */
export function find(selector, type, root = document) {
  const element = root.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page lacks ${selector}`);
  return element;
}

/** @param {KeyboardEvent} event */
export function isTyping(event) {
  return event.target instanceof HTMLInputElement;
}

/** @param {string} selector A template that holds one list item. */
export function stamp(selector) {
  const item = find("li", HTMLLIElement, find(selector, HTMLTemplateElement).content);
  return document.importNode(item, true);
}

/**
 * Leaves equal text alone, so that selections last and screen readers do not repeat it.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @param {string} tag
 * @param {string} text
 */
export function textElement(tag, text) {
  const element = document.createElement(tag);
  element.textContent = text;
  return element;
}

/**
 * Clears a canvas and readies it for drawing in CSS pixels at the screen's density.
 * @param {HTMLCanvasElement} canvas
 */
export function freshCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const across = Math.round(width * devicePixelRatio);
  const down = Math.round(height * devicePixelRatio);
  if (canvas.width !== across || canvas.height !== down) {
    canvas.width = across;
    canvas.height = down;
  }
  const pen = canvas.getContext("2d");
  if (!pen) throw new Error("this browser cannot draw on a canvas");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width + 1, height + 1);
  return { pen, width, height };
}
