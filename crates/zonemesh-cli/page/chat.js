// The field you speak in, and the log of what was said.

/** @import { Line, PageMessage } from "./protocol.js" */
import { find, isTyping, textElement } from "./dom.js";
import { toast } from "./overlay.js";
import { colourOf } from "./theme.js";

const MOST_LINES = 6;
const FRESH_MS = 12_000;

const form = find("#talk", HTMLFormElement);
const field = find("#say", HTMLInputElement);
const log = find("#chat", HTMLUListElement);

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
    if (!say || send({ type: "command", command: { say } })) field.value = "";
    else toast("Not sent: no connection");
    field.blur();
  });
}

/** @param {Line} line */
export function showLine({ from, avatar, text }) {
  const row = document.createElement("li");
  const name = textElement("bdi", from);
  name.style.setProperty("--colour", colourOf(avatar ?? ""));
  row.append(name, " ", textElement("bdi", text));
  log.append(row);
  if (log.childElementCount > MOST_LINES) log.firstElementChild?.remove();
  setTimeout(() => row.classList.add("old"), FRESH_MS);
}
