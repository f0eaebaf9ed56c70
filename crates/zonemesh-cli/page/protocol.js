// What the coin game puts in the client's messages, as types only.

/**
 * @typedef {object} Player
 * @property {"player"} kind
 * @property {string} id
 * @property {number} x Metres from the left wall.
 * @property {number} y Metres from the top wall.
 * @property {number} coins
 * @property {string} name Untrusted text.
 * @property {number} facing Radians: 0 is +x and pi/2 is +y.
 * @property {boolean} dashing
 * @property {boolean} stunned
 * @property {boolean} away The player's machine is gone.
 */

/** @typedef {{kind: "coin", id: string, x: number, y: number, coins: number}} Coin */
/** @typedef {Player | Coin} Entity */

/**
 * @typedef {object} Line Your own lines come back this way too.
 * @property {string} from Untrusted text.
 * @property {string | null} avatar
 * @property {string} text Untrusted text.
 * @property {To} to
 */

/** @typedef {"everyone" | "near" | {player: string}} To */
/** @typedef {{say: string, to?: To}} Speech */
/** @typedef {{size: number, coins: number}} Setup */
/** @typedef {{x: number, y: number, dash: boolean}} Input */
/** @typedef {{Entity: Entity, Setup: Setup, Event: Line, Input: Input, Command: Speech}} Coins */

/** @typedef {import("./zonemesh.js").View<Entity, Setup>} View */
/** @typedef {import("./zonemesh.js").FromNode<Coins>} ServerMessage */
/** @typedef {import("./zonemesh.js").ToNode<Coins>} PageMessage */

export {};
