// The invitation: the commands a friend runs to join, each with a copy button, and the guests' QR code.

/** @import { Status } from "./zonemesh.js" */
import { find, setText } from "./dom.js";
import { toast } from "./overlay.js";

const COPIED_MS = 1500;

const section = find("#invite", HTMLElement);
const guests = find("#guests", HTMLElement);
const showCode = command("party");
const showTicket = command("join");

/** @param {Status} status */
export function showInvite(status) {
  section.hidden = status.can_kill || !(status.code || status.ticket);
  showCode(status.code);
  showTicket(status.ticket);
  guests.hidden = !status.guests;
  if (!status.guests) return;
  find("img", HTMLImageElement, guests).src = `data:image/svg+xml,${encodeURIComponent(status.guests.svg)}`;
  const link = find("a", HTMLAnchorElement, guests);
  link.href = status.guests.url;
  setText(link, link.host);
}

/**
 * @param {"party" | "join"} flag
 * @returns {(value: string | null) => void}
 */
function command(flag) {
  const row = find(`#${flag}`, HTMLElement);
  const code = find("code", HTMLElement, row);
  const button = find("button", HTMLButtonElement, row);
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent ?? "");
      setText(button, "Copied");
      setTimeout(() => setText(button, "Copy"), COPIED_MS);
    } catch {
      // Browsers withhold the clipboard from plain HTTP pages, localhost apart.
      getSelection()?.selectAllChildren(code);
      toast("The command is selected: copy it by hand.");
    }
  });
  return (value) => {
    row.hidden = !value;
    setText(code, value ? `zonemesh play --${flag} ${value}` : "");
  };
}
