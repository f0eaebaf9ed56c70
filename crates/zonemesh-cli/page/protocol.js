// The JSON messages that pass between the page and the server, as types only.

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
 * @typedef {object} View
 * @property {"view"} type
 * @property {number} tick May repeat or step back when the epoch changes.
 * @property {number} confirmed
 * @property {number} epoch
 * @property {string | null} me
 * @property {{size: number, coins: number}} setup
 * @property {Entity[]} entities
 * @property {boolean} [complete] False on a slow link, when some far entities are stale or missing.
 */

/** @typedef {"owner" | "standby" | "gateway" | "player"} Role */
/** @typedef {{node: string, name: string, avatar: string | null}} Host */

/**
 * @typedef {object} Status
 * @property {"status"} type
 * @property {Role} role
 * @property {boolean} playing
 * @property {string} text Why not, when not playing.
 * @property {Host | null} owner
 * @property {Host[]} standbys
 * @property {string | null} code
 * @property {string} ticket
 * @property {boolean} can_kill
 */

/**
 * @typedef {object} Member
 * @property {string} node
 * @property {string} name Untrusted text.
 * @property {Role} role
 * @property {boolean} server
 * @property {boolean} present
 * @property {string | null} gateway Null for one whose traffic goes straight to the owner.
 */

/** @typedef {{type: "mesh", me: string, members: Member[]}} Mesh */

/**
 * @typedef {object} Line
 * @property {string} from Untrusted text.
 * @property {string | null} avatar
 * @property {string} text Untrusted text.
 */

/** @typedef {{type: "event", event: Line}} Said Your own lines come back this way too. */
/** @typedef {{type: "avatar", entity: Player}} Prediction Your own avatar, ahead of the views and already smooth. */
/** @typedef {{type: "gap", ms: number, from: string, to: string}} Gap */
/** @typedef {{type: "notice", text: string}} Notice */
/** @typedef {View | Status | Mesh | Said | Prediction | Gap | Notice} ServerMessage */

/** @typedef {{x: number, y: number, dash: boolean}} Input */
/** @typedef {{say: string}} Command */
/** @typedef {{type: "input", input: Input} | {type: "command", command: Command} | {type: "kill"}} PageMessage */

export {};
