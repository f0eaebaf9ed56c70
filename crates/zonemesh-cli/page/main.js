// Wires the link, the controls, the chat, the arena and the panel together.

/** @import { Coins, ServerMessage } from "./protocol.js" */
/** @import { Status } from "./zonemesh.js" */
import { Arena } from "./arena.js";
import { bindChat, notePlayers, showLine } from "./chat.js";
import { bindControls } from "./controls.js";
import { bindDoor, showRefusal } from "./door.js";
import { bindFleet, followView, showFleet } from "./fleet.js";
import { showInvite } from "./invite.js";
import { showMesh } from "./mesh.js";
import { showVeil, toast } from "./overlay.js";
import { disarm, showCounters, showGap, showHosts } from "./panel.js";
import { Pulse } from "./pulse.js";
import { showScores } from "./scores.js";
import { assignColours } from "./theme.js";
import { Link } from "./zonemesh.js";

const arena = new Arena();
const pulse = new Pulse();
/** @type {Status | null} */
let status = null;

/** @type {Link<Coins>} */
const link = new Link({
  opened: () => repeatInput(),
  closed() {
    showVeil("No connection to zonemesh. Reconnecting…");
    disarm("Reconnecting");
    pulse.interrupt();
  },
  received,
});
const send = link.send.bind(link);
const repeatInput = bindControls(send);
bindChat(send);
bindFleet(send);
if (link.isGuest) {
  bindDoor(link.lastName, (login) => {
    showVeil("Joining…");
    link.open(login);
  });
} else link.open();

/** @param {ServerMessage} message */
function received(message) {
  switch (message.type) {
    case "view":
      pulse.record(message, performance.now());
      assignColours(message);
      arena.showView(message);
      followView(message);
      notePlayers(message);
      showCounters(message);
      showScores(message, status);
      break;
    case "avatar":
      if (message.entity.kind === "player") arena.showPrediction(message.entity, performance.now());
      break;
    case "event":
      showLine(message.event);
      arena.showLine(message.event, performance.now());
      break;
    case "status":
      status = message;
      document.body.classList.toggle("dedicated", message.dedicated);
      arena.showStatus(message);
      showHosts(message);
      showInvite(message);
      showVeil(message.playing ? null : message.text);
      break;
    case "mesh":
      showMesh(message);
      break;
    case "fleet":
      showFleet(message);
      break;
    case "gap":
      showGap(message);
      // In a fleet this is mostly a border, which players aren't meant to notice.
      if (status?.dedicated) break;
      toast(`${message.to} took over from ${message.from} · ${Math.round(message.ms)} ms gap`, { crowned: true });
      break;
    case "notice":
      toast(message.text);
      break;
    case "refused":
      if (message.retry || !link.isGuest) showVeil(message.text);
      else showRefusal(message);
      break;
  }
}

let lastFrame = 0;

/** @param {number} now */
function frame(now) {
  requestAnimationFrame(frame);
  arena.draw(now, now - lastFrame);
  pulse.draw();
  lastFrame = now;
}
requestAnimationFrame(frame);
