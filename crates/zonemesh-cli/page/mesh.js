// The diagram of the mesh: the owner on top, then all whom it sends to itself, and under each
// gateway its players.

/** @import { Member, Mesh } from "./zonemesh.js" */
import { find, setText } from "./dom.js";

const WIDTH = 360;
const TOP = 13;
const ROW = 42;
/** With less room than this, a member is named only by its tooltip. */
const LABEL_ROOM = 30;
const LETTER_WIDTH = 6.5;

const diagram = find("#mesh", SVGSVGElement);
const summary = find("#servers", HTMLElement);
let drawn = "";

/** @typedef {{member: Member, x: number, y: number, room: number, above: Spot | null}} Spot */

/** @param {Mesh} mesh */
export function showMesh({ me, members }) {
  const shape = JSON.stringify(members.map((m) => [m.node, m.name, m.role, m.server, m.present, m.gateway]));
  if (shape === drawn) return;
  drawn = shape;
  const spots = layOut(members.filter((member) => member.present));
  const height = Math.max(TOP + ROW, ...spots.map((spot) => spot.y)) + 24;
  diagram.setAttribute("viewBox", `0 0 ${WIDTH} ${height}`);
  diagram.replaceChildren(...spots.flatMap((spot) => wire(spot, me)), ...spots.map((spot) => station(spot, me)));
  const servers = spots.filter((spot) => spot.member.server).length;
  setText(summary, spots.length ? `${count(spots.length, "player")} · ${count(servers, "server")}` : "");
}

/**
 * @param {Member[]} members
 * @returns {Spot[]}
 */
function layOut(members) {
  const owner = members.find((member) => member.role === "owner");
  if (!owner) return [];
  const others = members.filter((member) => member !== owner);
  // A gateway gets its players' frames from the owner, whichever way its own frames come.
  const relays = (/** @type {Member} */ member) => others.some((o) => o !== member && o.gateway === member.node);
  const isClient = (/** @type {Member} */ m) => !relays(m) && others.some((o) => o !== m && o.node === m.gateway);
  const branches = others
    .filter((member) => !isClient(member))
    .map((head) => ({ head, clients: others.filter((member) => member.gateway === head.node && isClient(member)) }));
  const slot = WIDTH / branches.reduce((sum, { clients }) => sum + Math.max(1, clients.length), 0);

  const top = { member: owner, x: WIDTH / 2, y: TOP, room: WIDTH / 2, above: null };
  /** @type {Spot[]} */
  const spots = [top];
  let left = 0;
  for (const { head, clients } of branches) {
    const room = slot * Math.max(1, clients.length);
    const above = { member: head, x: left + room / 2, y: TOP + ROW, room, above: top };
    const y = TOP + 2 * ROW + 8;
    spots.push(above, ...clients.map((member, n) => ({ member, x: left + slot * (n + 0.5), y, room: slot, above })));
    left += room;
  }
  return spots;
}

/**
 * @param {Spot} spot
 * @param {string} me
 */
function wire({ member, x, y, above }, me) {
  if (!above) return [];
  // It starts under the name of a gateway.
  const from = above.y + (above.above && above.room >= LABEL_ROOM ? 23 : 8);
  const middle = (from + y) / 2;
  const d = `M${above.x} ${from}C${above.x} ${middle} ${x} ${middle - 8} ${x} ${y - 5}`;
  return [svg("path", { d, class: member.node === me ? "wire mine" : "wire" })];
}

/**
 * @param {Spot} spot
 * @param {string} me
 */
function station({ member, x, y, room, above }, me) {
  const kinds = ["station", member.role, member.server ? "server" : "", member.node === me ? "mine" : ""];
  const group = svg("g", { class: kinds.join(" "), transform: `translate(${x} ${y})` });
  const route = above ? `, gets the game from ${above.member.name}` : "";
  group.append(svg("title", {}, `${member.name}: ${member.role}${member.server ? ", server" : ""}${route}`));
  const r = Math.min(member.role === "player" ? 4 : 5.5, Math.max(room / 2.5, 1.2));
  if (member.server) group.append(svg("circle", { class: "ring", r: r + 3.5 }));
  group.append(svg("circle", { r }));
  if (room >= LABEL_ROOM) {
    const place = above ? { y: 20, "text-anchor": "middle" } : { x: 15, y: 4 };
    group.append(svg("text", place, shorten(member.name, Math.floor(room / LETTER_WIDTH))));
  }
  return group;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number | undefined>} attributes
 * @param {string} [text]
 */
function svg(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

/**
 * @param {string} name
 * @param {number} most
 */
function shorten(name, most) {
  const letters = [...name];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : name;
}

/**
 * @param {number} number
 * @param {string} noun
 */
function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
