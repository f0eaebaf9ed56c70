// Short-lived sparkles and ripples, mostly inferred from how one view differs from the last.

/** @import { Camera, Point } from "./camera.js" */
/** @import { View } from "./protocol.js" */
import { reducedMotion } from "./dom.js";
import { disc, label, ring } from "./sprites.js";
import { CORAL, GOLD } from "./theme.js";

/**
 * @typedef {object} Burst
 * @property {string} colour
 * @property {number} reach Metres.
 * @property {number} life Milliseconds.
 * @property {number} sparks
 * @property {boolean} ripple
 */

const PICKUP = { colour: GOLD, reach: 1.8, life: 550, sparks: 7, ripple: false };
const KNOCK = { colour: CORAL, reach: 3, life: 600, sparks: 11, ripple: true };
export const CROWNING = { colour: GOLD, reach: 11, life: 1300, sparks: 18, ripple: true };
export const FALL = { colour: CORAL, reach: 5, life: 800, sparks: 0, ripple: true };

export class Effects {
  /** @type {(Burst & {at: Point, text: string, age: number, twist: number})[]} */
  #bursts = [];

  /**
   * @param {Burst} burst
   * @param {Point} at
   */
  add(burst, at, text = "") {
    if (!reducedMotion.matches) this.#bursts.push({ ...burst, at, text, age: 0, twist: Math.random() });
  }

  /**
   * @param {View} before
   * @param {View} after
   */
  compare(before, after) {
    // What differs across a takeover is a correction, not something a player did.
    if (before.epoch !== after.epoch) return;
    const earlier = new Map(before.entities.map((entity) => [entity.id, entity]));
    for (const now of after.entities) {
      const was = earlier.get(now.id);
      if (now.kind !== "player" || was?.kind !== "player") continue;
      const gain = now.coins - was.coins;
      if (gain > 0) this.add(PICKUP, now, now.id === after.me ? `+${gain}` : "");
      if (now.stunned && !was.stunned) this.add(KNOCK, now, gain < 0 ? `−${-gain}` : "");
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Camera} camera
   * @param {number} elapsed
   */
  draw(pen, camera, elapsed) {
    for (const burst of this.#bursts) burst.age += elapsed;
    this.#bursts = this.#bursts.filter((burst) => burst.age < burst.life);
    for (const { at, age, life, reach, colour, sparks, ripple, twist, text } of this.#bursts) {
      const left = 1 - age / life;
      const spread = (1 - left ** 3) * reach * camera.scale;
      const { x, y } = camera.project(at);
      pen.globalAlpha = left;
      if (ripple) ring(pen, { x, y }, spread, colour, 0.5 + 2 * left);
      for (let spark = 0; spark < sparks; spark++) {
        const angle = (2 * Math.PI * (spark + twist)) / sparks;
        const out = spread * (spark % 2 ? 0.6 : 0.85);
        disc(pen, { x: x + Math.cos(angle) * out, y: y + Math.sin(angle) * out }, 0.6 + 1.6 * left, colour);
      }
      if (text) label(pen, text, { x, y: y - 14 - spread * 0.7 }, colour, 13);
    }
    pen.globalAlpha = 1;
  }
}
