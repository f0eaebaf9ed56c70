// The field you speak in, and the log of what was said.

/** @import { Line, PageMessage, Speech, View } from "./protocol.js" */
import { find, isTyping, textElement } from "./dom.js";
import { toast } from "./overlay.js";
import { colourOf } from "./theme.js";

const MOST_LINES = 6;
const MOST_NAMES = 4096;
const FRESH_MS = 12_000;

const form = find("#talk", HTMLFormElement);
const field = find("#say", HTMLInputElement);
const log = find("#chat", HTMLUListElement);
/** @type {Map<string, string>} By avatar: those in view, and those who have spoken lately. */
const names = new Map();

/** @param {View} view */
export function notePlayers(view) {
  for (const entity of view.entities) if (entity.kind === "player") noteName(entity.id, entity.name);
}

/** @type {(avatar: string, name: string) => void} */
function noteName(avatar, name) {
  names.delete(avatar);
  names.set(avatar, name);
  if (names.size > MOST_NAMES) names.delete(names.keys().next().value ?? "");
}

/**
 * Reads `/near TEXT` and `/to NAME TEXT`. What was meant for a few must never go to all.
 * @param {string} typed
 * @returns {Speech | string} Or why it can't be sent.
 */
function speech(typed) {
  if (!typed.startsWith("/")) return { say: typed };
  const [, verb = "", rest = ""] = /^\/(\S+)\s+(.+)/.exec(typed) ?? [];
  if (verb.toLowerCase() === "near") return { say: rest, to: "near" };
  if (verb.toLowerCase() !== "to") return "type /near TEXT, or /to NAME TEXT";
  const fits = [...names].filter(([, name]) => rest.slice(0, name.length + 1).toLowerCase() === `${name} `.toLowerCase());
  const [best, next] = fits.sort((a, b) => b[1].length - a[1].length);
  if (!best) return "you have neither seen nor heard a player of that name";
  if (next?.[1].length === best[1].length) return "two players have that name";
  return { say: rest.slice(best[1].length).trim(), to: { player: best[0] } };
}

/** @param {(message: PageMessage) => boolean} send */
export function bindChat(send) {
  let lastPressed = "";

  addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    // Space dashes, so Enter is the only key that presses a button reached by Tab.
    if (isTyping(event) || event.target instanceof HTMLButtonElement) return;
    event.preventDefault();
    field.focus();
  });
  // A clicked button would keep the focus, and the next Enter would press it again.
  addEventListener("click", (event) => {
    const byPointer = event.detail > 0;
    if (byPointer && document.activeElement instanceof HTMLButtonElement) document.activeElement.blur();
  });

  field.addEventListener("focus", () => (lastPressed = ""));
  field.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") field.blur();
    // A key still down from the game would fill the field, or send it.
    if (!event.repeat) lastPressed = event.code;
    else if (event.code !== lastPressed) event.preventDefault();
  });

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    // Some phone keyboards type past maxlength.
    const say = [...field.value.trim()].slice(0, field.maxLength).join("").trimEnd();
    const command = speech(say);
    if (typeof command === "string") return toast(`Not sent: ${command}`);
    if (!say || send({ type: "command", command })) field.value = "";
    else toast("Not sent: no connection");
    field.blur();
  });
}

/** @param {Line} line */
export function showLine({ from, avatar, text, to }) {
  if (avatar) noteName(avatar, from);
  const row = document.createElement("li");
  const name = textElement("bdi", from);
  name.style.setProperty("--colour", colourOf(avatar ?? ""));
  const reach = typeof to === "object" ? `to ${names.get(to.player) ?? "one player"}` : to;
  row.append(name, " ", ...(to === "everyone" ? [] : [textElement("i", reach)]), textElement("bdi", text));
  log.append(row);
  if (log.childElementCount > MOST_LINES) log.firstElementChild?.remove();
  setTimeout(() => row.classList.add("old"), FRESH_MS);
}
