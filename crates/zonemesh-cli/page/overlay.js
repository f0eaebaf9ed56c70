// The words that appear over the arena: why there is no game, and passing news.

import { find, setText, textElement } from "./dom.js";

const TOAST_MS = 3200;
const MOST_TOASTS = 3;

const veil = find("#veil", HTMLElement);
const why = find("#why", HTMLElement);
const toasts = find("#toasts", HTMLElement);

/** @param {string | null} reason Null lifts the veil. */
export function showVeil(reason) {
  veil.hidden = reason === null;
  setText(why, reason ?? "");
}

/** @param {string} text */
export function toast(text, { crowned = false } = {}) {
  const line = textElement("p", text);
  line.classList.toggle("crowned", crowned);
  toasts.append(line);
  if (toasts.childElementCount > MOST_TOASTS) toasts.firstElementChild?.remove();
  setTimeout(() => line.remove(), TOAST_MS);
}
