// The readouts around the arena: hosts, the kill button's state, takeovers and counters.

/** @import { View } from "./protocol.js" */
/** @import { Gap, Status } from "./zonemesh.js" */
import { LARGEST_SEEN_WHOLE } from "./camera.js";
import { find, reducedMotion, setText, stamp, textElement } from "./dom.js";

const EARLIER_GAPS = 3;
const ROLES = {
  owner: "you are the owner",
  standby: "you are a standby",
  gateway: "you are a gateway",
  player: "you are a player",
};

const role = find("#role", HTMLElement);
const throne = find("#throne", HTMLElement);
const owner = find("#owner", HTMLElement);
const standbys = find("#standbys", HTMLElement);
const kill = find("#kill", HTMLButtonElement);
const killNote = find("#kill-note", HTMLElement);
const lastGap = find("#gap", HTMLElement);
const handover = find("#handover", HTMLElement);
const history = find("#history", HTMLElement);
const world = find("#world", HTMLElement);
const total = find("#total", HTMLElement);
const clock = find("#clock", HTMLElement);

/** @type {Gap | null} */
let previous = null;

/** @param {Status} status */
export function showHosts(status) {
  setText(role, status.playing ? ROLES[status.role] : "");
  setText(owner, status.owner?.name ?? "");
  throne.classList.toggle("vacant", !status.owner);
  standbys.replaceChildren(
    ...status.standbys.map((host) => {
      const seat = stamp("#standby-seat");
      setText(find("b", HTMLElement, seat), host.name);
      return seat;
    }),
  );
  kill.hidden = !status.can_kill;
  if (!status.owner) disarm("Waiting for an owner");
  else if (status.standbys.length === 0) disarm("Waiting for a standby");
  else {
    kill.disabled = !status.can_kill;
    setText(killNote, `A real SIGKILL. Watch the ${status.dedicated ? "map" : "crown"}.`);
  }
}

/** @param {string} reason */
export function disarm(reason) {
  kill.disabled = true;
  setText(killNote, reason);
}

/** @param {Gap} gap */
export function showGap(gap) {
  if (previous) {
    const row = document.createElement("li");
    row.append(textElement("span", route(previous)), textElement("b", `${Math.round(previous.ms)} ms`));
    history.prepend(row);
    history.children[EARLIER_GAPS]?.remove();
  }
  previous = gap;
  lastGap.replaceChildren(`${Math.round(gap.ms)} `, textElement("small", "ms"));
  setText(handover, route(gap));
  if (reducedMotion.matches) return;
  throne.animate({ boxShadow: ["0 0 0 0 #f5c66baa", "0 0 0 12px #f5c66b00"] }, { duration: 900, easing: "ease-out" });
  lastGap.animate({ color: "#fff", textShadow: "0 0 24px #f5c66b", offset: 0 }, 1200);
}

/** @param {View} view */
export function showCounters(view) {
  setText(clock, `epoch ${view.epoch} · tick ${view.tick} · confirmed ${view.confirmed}`);
  // Summing a partial view would look as if coins had been lost or made.
  if (view.complete === false) return;
  const coins = view.entities.reduce((sum, entity) => sum + entity.coins, 0);
  world.hidden = view.setup.size > LARGEST_SEEN_WHOLE;
  setText(total, `${coins} of ${view.setup.coins}`);
}

/** @param {Gap} gap */
function route(gap) {
  return `${gap.from} → ${gap.to}`;
}
