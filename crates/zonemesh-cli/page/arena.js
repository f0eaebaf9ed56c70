// Composes each frame of the arena, and flies the crown from one owner to the next.

/** @import { Camera, Point } from "./camera.js" */
/** @import { Line, Player, View } from "./protocol.js" */
/** @import { Host, Status } from "./zonemesh.js" */
import { Bubbles } from "./bubbles.js";
import { aim } from "./camera.js";
import { find, freshCanvas, reducedMotion } from "./dom.js";
import { CROWNING, Effects, FALL } from "./effects.js";
import * as sprites from "./sprites.js";
import { GOLD } from "./theme.js";
import { Timeline } from "./timeline.js";

const FLIGHT_MS = 600;
const FLIGHT_ARC_METRES = 4;
const PREDICTION_FRESH_MS = 250;

export class Arena {
  #canvas = find("#arena", HTMLCanvasElement);
  #bubbles = new Bubbles();
  #effects = new Effects();
  #timeline = new Timeline((before, after) => this.#effects.compare(before, after));
  /** @type {Status | null} */
  #status = null;
  /** @type {{me: Player, arrived: number} | null} */
  #prediction = null;
  /** @type {Point | null} */
  #focus = null;
  /** @type {{node: string, at: Point} | null} */
  #crown = null;
  /** @type {{from: Point, start: number} | null} */
  #flight = null;

  /** @param {View} view */
  showView(view) {
    this.#timeline.push(view);
    const me = view.entities.find((entity) => entity.id === view.me);
    Object.assign(this.#canvas.dataset, { tick: view.tick, epoch: view.epoch, x: me?.x ?? "", y: me?.y ?? "" });
  }

  /** @param {Status} status */
  showStatus(status) {
    this.#status = status;
  }

  /**
   * @param {Player} me
   * @param {number} now
   */
  showPrediction(me, now) {
    this.#prediction = { me, arrived: now };
  }

  /**
   * @param {Line} line
   * @param {number} now
   */
  showLine(line, now) {
    this.#bubbles.add(line, now);
  }

  /**
   * @param {number} now
   * @param {number} elapsed
   */
  draw(now, elapsed) {
    const view = this.#timeline.advance(elapsed);
    if (!view) return;
    const { pen, width, height } = freshCanvas(this.#canvas);
    const { size } = view.setup;
    const players = this.#players(view, now);
    const me = players.find((player) => player.id === view.me);
    this.#focus = me ?? this.#focus;
    const camera = aim(width, height, size, this.#focus ?? { x: size / 2, y: size / 2 });
    const { project, scale } = camera;
    const radius = sprites.playerRadius(scale);
    const time = reducedMotion.matches ? 0 : now;
    /** @param {Host | null | undefined} host */
    const avatarOf = (host) => players.find((player) => player.id === host?.avatar);
    const owner = avatarOf(this.#status?.owner);
    const standbys = this.#status?.standbys.flatMap((host) => avatarOf(host) ?? []) ?? [];

    sprites.floor(pen, camera, size, width, height);
    if (owner) {
      sprites.glow(pen, project(owner), radius * 7, GOLD);
      for (const standby of standbys) sprites.tether(pen, project(owner), project(standby), time);
    }
    for (const entity of view.entities) {
      if (entity.kind === "coin") sprites.coins(pen, project(entity), entity.coins, scale);
    }
    // You go last, so that no crowd hides you.
    players.sort((a, b) => Number(a === me) - Number(b === me));
    for (const player of players) sprites.player(pen, project(player), player, radius, player === me, time);
    for (const player of players) sprites.nameTag(pen, project(player), player, radius, player === me);
    for (const standby of standbys) sprites.shield(pen, project(standby), radius);
    this.#effects.draw(pen, camera, elapsed);
    this.#drawCrown(pen, camera, owner, now);
    this.#bubbles.draw(pen, camera, players, { width, height }, now);
    sprites.fadeEdges(pen, width, height);
  }

  /**
   * The view's players, but with you where you are predicted to be, while predictions keep coming.
   * @param {View} view
   * @param {number} now
   */
  #players(view, now) {
    const players = view.entities.filter((entity) => entity.kind === "player");
    const prediction = this.#prediction;
    if (prediction?.me.id !== view.me || now - prediction.arrived > PREDICTION_FRESH_MS) return players;
    return [...players.filter((player) => player.id !== view.me), prediction.me];
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Camera} camera
   * @param {Player | undefined} owner
   * @param {number} now
   */
  #drawCrown(pen, camera, owner, now) {
    const node = this.#status?.owner?.node;
    if (!node) return;
    if (!owner) {
      // Out of sight, the crown has no known place to fly from.
      if (this.#crown?.node === node) this.#crown = null;
      return;
    }
    if (this.#crown && this.#crown.node !== node && !reducedMotion.matches) {
      this.#flight = { from: this.#crown.at, start: now };
      this.#effects.add(FALL, this.#crown.at);
    }
    if (this.#flight && now - this.#flight.start >= FLIGHT_MS) {
      this.#flight = null;
      this.#effects.add(CROWNING, owner);
    }
    const radius = sprites.playerRadius(camera.scale);
    const from = this.#flight?.from ?? owner;
    const progress = this.#flight ? (now - this.#flight.start) / FLIGHT_MS : 1;
    /** @param {number} share */
    const along = (share) => {
      const eased = share * share * (3 - 2 * share);
      return {
        x: from.x + (owner.x - from.x) * eased,
        y: from.y + (owner.y - from.y) * eased - Math.sin(Math.PI * eased) * FLIGHT_ARC_METRES,
      };
    };
    if (this.#flight) {
      for (let share = progress, fade = 1; share > 0 && fade > 0; share -= 0.015, fade -= 0.04) {
        const { x, y } = camera.project(along(share));
        pen.globalAlpha = fade * 0.7;
        sprites.disc(pen, { x, y: y - radius * 2 }, 0.5 + 2.5 * fade, GOLD);
      }
      pen.globalAlpha = 1;
    }
    this.#crown = { node, at: along(progress) };
    sprites.crown(pen, camera.project(this.#crown.at), radius, 1 + Math.sin(Math.PI * progress));
  }
}
