// The map of a fleet's demo: each server's area, the bots, and the buttons that stir them.

/** @import { PageMessage, View } from "./protocol.js" */
/** @import { Fleet } from "./zonemesh.js" */
import { find, freshCanvas, setText, textElement } from "./dom.js";
import { FONT, GOLD, NIGHT, PALETTE, SOFT, TEXT } from "./theme.js";

const section = find("#fleet", HTMLElement);
const map = find("#map", HTMLCanvasElement);
const summary = find("#fleet-size", HTMLElement);
const legend = find("#loads", HTMLElement);
const gather = find("#gather", HTMLButtonElement);

/** @type {Map<string, string>} A server keeps its colour while others come and go. */
let colours = new Map();
/** @type {View | null} */
let view = null;
let isGathering = false;

/** @param {(message: PageMessage) => void} send */
export function bindFleet(send) {
  find("#add-server", HTMLButtonElement).addEventListener("click", () => send({ type: "add_server" }));
  gather.addEventListener("click", () => {
    const me = avatar();
    send({ type: "gather", at: isGathering || !me ? null : [me.x, me.y] });
  });
  map.addEventListener("click", ({ offsetX, offsetY }) => {
    const metres = (view?.setup.size ?? 0) / map.clientWidth;
    send({ type: "gather", at: [offsetX * metres, offsetY * metres] });
  });
}

/** @param {View} newest */
export function followView(newest) {
  view = newest;
}

function avatar() {
  return view?.entities.find((entity) => entity.id === view?.me);
}

/** @param {Fleet} fleet */
export function showFleet(fleet) {
  const servers = fleet.servers.filter(Boolean);
  colours = new Map([...colours].filter(([node]) => servers.includes(node)));
  for (const node of servers.filter((server) => !colours.has(server))) {
    colours.set(node, PALETTE.find((colour) => ![...colours.values()].includes(colour)) ?? SOFT);
  }
  section.hidden = false;
  isGathering = fleet.spot !== null;
  setText(gather, isGathering ? "Let the crowd go" : "Call the crowd");
  setText(summary, `${servers.length} ${servers.length === 1 ? "server" : "servers"} · ${fleet.bots.length} bots`);
  legend.replaceChildren(
    ...servers.map((node) => {
      const bots = fleet.bots.filter((bot) => fleet.servers[bot.server ?? -1] === node).length;
      const row = textElement("li", `${node.slice(0, 4)} `);
      row.append(textElement("b", `${bots}`));
      row.style.setProperty("--colour", colourOf(node));
      return row;
    }),
  );
  map.dataset.owners = `${new Set(fleet.areas.map((area) => area.owner)).size}`;
  if (view) draw(fleet, view.setup.size);
}

/** @param {string | null | undefined} node */
function colourOf(node) {
  return colours.get(node ?? "") ?? SOFT;
}

/**
 * @param {Fleet} fleet
 * @param {number} size The world's side, in metres.
 */
function draw({ servers, areas, bots, spot }, size) {
  const { pen, width } = freshCanvas(map);
  const px = (/** @type {number} */ metres) => (Math.min(Math.max(metres, 0), size) / size) * width;
  /** @type {(x: number, y: number, radius: number, colour: string) => void} */
  const dot = (x, y, radius, colour) => {
    pen.beginPath();
    pen.arc(px(x), px(y), radius, 0, 2 * Math.PI);
    pen.fillStyle = colour;
    pen.fill();
  };
  pen.font = `600 11px ${FONT}`;
  for (const { owner, min, max } of areas) {
    const [left, top] = [px(min[0]), px(min[1])];
    const [across, down] = [px(max[0]) - left, px(max[1]) - top];
    pen.fillStyle = `${colourOf(owner)}26`;
    pen.fillRect(left + 1, top + 1, Math.max(across - 2, 0), Math.max(down - 2, 0));
    pen.fillStyle = colourOf(owner);
    if (across > 44 && down > 24) pen.fillText(owner?.slice(0, 4) ?? "", left + 7, top + 17);
  }
  if (spot) dot(spot[0], spot[1], 12, `${GOLD}55`);
  for (const { x, y, server } of bots) dot(x, y, 2, colourOf(servers[server ?? -1]));
  const me = avatar();
  if (!me) return;
  dot(me.x, me.y, 6, NIGHT);
  dot(me.x, me.y, 4.5, TEXT);
}
