// The form by which a guest joins, which also says why it was refused.

/** @import { Login, Refused } from "./zonemesh.js" */
import { find, setText } from "./dom.js";

const MAX_NAME_BYTES = 32;

const door = find("#door", HTMLElement);
const name = find("#name", HTMLInputElement);
const login = find("#login", HTMLElement);
const password = find("#password", HTMLInputElement);
const refusal = find("#refusal", HTMLElement);

/**
 * @param {string} lastName
 * @param {(login: Login) => void} join
 */
export function bindDoor(lastName, join) {
  document.body.classList.add("guest");
  name.value = lastName;
  door.hidden = false;
  name.addEventListener("input", () => {
    const fits = new TextEncoder().encode(name.value.trim()).length <= MAX_NAME_BYTES;
    name.setCustomValidity(fits ? "" : "Please choose a shorter name.");
  });
  find("form", HTMLFormElement, door).addEventListener("submit", (event) => {
    event.preventDefault();
    // That puts a phone's keyboard away.
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    door.hidden = true;
    join({ name: name.value.trim(), password: password.value || undefined });
  });
}

/** @param {Refused} refused */
export function showRefusal(refused) {
  setText(refusal, refused.text);
  login.hidden &&= !refused.login;
  password.value = "";
  door.hidden = false;
}
