// The client for any game's page, served at /zonemesh.js. It keeps a WebSocket open: to the node
// whose page this is, or for a guest to whichever member will have it.

/** @typedef {"owner" | "standby" | "gateway" | "player"} Role */
/** @typedef {{node: string, name: string, avatar: string | null}} Host */

/**
 * @template Entity, Setup
 * @typedef {object} View
 * @property {"view"} type
 * @property {number} tick May repeat or step back when the epoch changes.
 * @property {number} confirmed
 * @property {number} epoch
 * @property {string | null} me
 * @property {Setup} setup
 * @property {Entity[]} entities
 * @property {boolean} complete False on a slow link, when some far entities are stale or missing.
 */

/**
 * @typedef {object} Status A guest gets no code, ticket or QR code.
 * @property {"status"} type
 * @property {Role} role
 * @property {boolean} dedicated Servers run the game, and not its players.
 * @property {boolean} playing
 * @property {string} text Why not, when not playing.
 * @property {Host | null} owner
 * @property {Host[]} standbys
 * @property {string | null} code
 * @property {string | null} ticket
 * @property {{url: string, svg: string} | null} guests The link for guests, and its QR code.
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

/**
 * @typedef {object} Refused
 * @property {"refused"} type
 * @property {string} text Untrusted text.
 * @property {boolean} login A name and password may help.
 * @property {boolean} retry The link goes on trying. Otherwise it waits to be opened again.
 */

/**
 * @typedef {object} Fleet Only a fleet's demo sends it.
 * @property {"fleet"} type
 * @property {string[]} servers Their keys. One that is starting has an empty one.
 * @property {{zone: number, owner: string | null, min: [number, number], max: [number, number]}[]} areas
 * @property {{x: number, y: number, server: number | null}[]} bots Each with its server's place in `servers`.
 * @property {[number, number] | null} spot Where the crowd is called to.
 */

/** @typedef {{type: "mesh", me: string, members: Member[]}} Mesh */
/** @typedef {{type: "gap", ms: number, from: string, to: string}} Gap */
/** @typedef {{type: "notice", text: string}} Notice */
/** @typedef {{name?: string, password?: string, token?: string}} Login */

/** @typedef {{Entity: unknown, Setup: unknown, Event: unknown, Input: unknown, Command: unknown}} Game */

/**
 * An `avatar` is your own, ahead of the views and already smooth.
 * @template {Game} G
 * @typedef {View<G["Entity"], G["Setup"]> | {type: "avatar", entity: G["Entity"]} | {type: "event", event: G["Event"]}
 *   | Status | Mesh | Fleet | Gap | Notice | Refused} FromNode
 */

/**
 * @template {Game} G
 * @typedef {{type: "input", input: G["Input"]} | {type: "command", command: G["Command"]} | {type: "kill"}
 *   | {type: "add_server"} | {type: "gather", at: [number, number] | null}} ToNode
 */

/**
 * @template {Game} G
 * @typedef {object} Handlers
 * @property {(message: FromNode<G>) => void} received
 * @property {() => void} [opened] The node is new to this page, so send it the keys that are held.
 * @property {() => void} [closed] The link is down, and is being opened again.
 */

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 2000;
// A guest hears from its member twice a second, and its avatar waits only some seconds for it.
const SILENCE_MS = 3000;
const LONGEST_SILENCE_MS = 12_000;
const MOST_DOORS = 16;
const MOST_UNSENT_BYTES = 65_536;

/** @template {Game} G */
export class Link {
  #secret = new URLSearchParams(location.hash.slice(1)).get("guest");
  #on;
  #hello = "";
  /** The doors in the order in which to try them; the first is the one in use. */
  #doors = [location.origin];
  /** The doors that have failed since the last view. */
  #failures = 0;
  /** @type {WebSocket | null} */
  #socket = null;
  /** This socket's member has accepted the secret. */
  #admitted = false;
  #timer = 0;
  /** @type {G["Setup"]} */
  #setup = null;
  // Tabs share a token, and two at different doors would fight over one avatar.
  #tabs = new BroadcastChannel(`zonemesh ${this.#secret}`);

  /** @param {Handlers<G>} on */
  constructor(on) {
    this.#on = on;
    this.#tabs.onmessage = () => {
      if (!this.#hello) return;
      this.close();
      on.received({ type: "refused", text: "you are now playing in another tab", login: false, retry: false });
    };
    // The QR code of a new party differs only in its fragment, which loads no new page.
    addEventListener("hashchange", () => {
      const secret = new URLSearchParams(location.hash.slice(1)).get("guest");
      if (secret && secret !== this.#secret) location.reload();
    });
  }

  /** Whether the page was opened by a QR code's link. */
  get isGuest() {
    return this.#secret !== null;
  }

  /** The name that a guest last gave in this browser. */
  get lastName() {
    return recall("name") ?? "";
  }

  /** @param {Login} [login] Who a guest is. A member's own page needs none. */
  open({ name = this.lastName, password, token } = {}) {
    this.close();
    const device = this.isGuest ? deviceToken() : "";
    this.#hello = JSON.stringify({ type: "hello", secret: this.#secret ?? "", device, name, password, token });
    if (this.isGuest) {
      keep("name", name);
      this.#tabs.postMessage("opened");
    }
    this.#failures = 0;
    this.#dial();
  }

  close() {
    this.#hello = "";
    this.#hangUp();
  }

  /**
   * @param {ToNode<G>} message
   * @returns {boolean} False while the link is down. It drops messages then: late, they would mislead.
   */
  send(message) {
    const socket = this.#socket;
    if (socket?.readyState !== WebSocket.OPEN || socket.bufferedAmount > MOST_UNSENT_BYTES) return false;
    socket.send(JSON.stringify(message));
    return true;
  }

  #dial() {
    this.#admitted = false;
    this.#watch();
    try {
      this.#socket = new WebSocket(`${this.#doors[0]?.replace(/^http/, "ws")}/ws`);
    } catch {
      this.#moveOn();
      return;
    }
    this.#socket.onopen = () => {
      this.#watch();
      this.#socket?.send(this.#hello);
      this.#on.opened?.();
    };
    this.#socket.onmessage = (event) => this.#take(JSON.parse(event.data));
    this.#socket.onclose = () => this.#moveOn();
  }

  /** @param {FromNode<G> | {type: "setup", setup: G["Setup"]} | {type: "doors", doors: string[]}} message */
  #take(message) {
    this.#watch();
    switch (message.type) {
      case "setup":
        this.#setup = message.setup;
        return;
      case "doors": {
        this.#admitted = true;
        // Browsers let no page that came over TLS do without it.
        const usable = message.doors.filter((door) => location.protocol !== "https:" || door.startsWith("https:"));
        const all = new Set([...this.#doors.slice(0, 1), ...usable, location.origin, ...this.#doors]);
        // While doors are being tried in turn, their order must stand.
        if (this.#failures === 0) this.#doors = [...all].slice(0, MOST_DOORS);
        else this.#doors = [...new Set([...this.#doors, ...all])].slice(0, MOST_DOORS);
        return;
      }
      case "view":
        message.setup = this.#setup;
        this.#failures = 0;
        break;
      case "refused":
        // A door that wasn't the first choice may be another game's by now.
        message.retry ||= !this.#admitted && this.#failures > 0 && this.#rounds() === 0;
        if (message.retry) this.#moveOn();
        else this.close();
        break;
    }
    this.#on.received(message);
  }

  /** A machine that loses its power or its network closes nothing. */
  #watch() {
    clearTimeout(this.#timer);
    const patience = Math.min(SILENCE_MS * (1 + this.#rounds()), LONGEST_SILENCE_MS);
    if (this.isGuest) this.#timer = setTimeout(() => this.#moveOn(), patience);
  }

  /** How often every door has failed. */
  #rounds() {
    return Math.floor(this.#failures / this.#doors.length);
  }

  #moveOn() {
    this.#hangUp();
    this.#doors.push(...this.#doors.splice(0, 1));
    this.#failures += 1;
    const wait = this.#rounds() && Math.min(FIRST_RETRY_MS * 2 ** (this.#rounds() - 1), LONGEST_RETRY_MS);
    this.#timer = setTimeout(() => this.#dial(), wait);
    this.#on.closed?.();
  }

  #hangUp() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = null;
  }
}

/** @type {Map<string, string>} Stands in where a browser withholds its storage. */
const unstored = new Map();

/** @param {string} key */
function recall(key) {
  try {
    return localStorage.getItem(`zonemesh.${key}`) ?? unstored.get(key);
  } catch {
    return unstored.get(key);
  }
}

/**
 * @param {string} key
 * @param {string} value
 */
function keep(key, value) {
  try {
    localStorage.setItem(`zonemesh.${key}`, value);
  } catch {
    unstored.set(key, value);
  }
}

/** The secret from which any member derives this guest's key. */
function deviceToken() {
  const fresh = Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0"));
  const token = recall("device") ?? fresh.join("");
  keep("device", token);
  return token;
}
