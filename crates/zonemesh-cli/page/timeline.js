// Plays the views back about a tick late, blended, so that 20 a second look smooth.
// It counts arrivals, not ticks, because ticks may step back after a takeover.

/** @import { Entity, View } from "./protocol.js" */

export const TICK_MS = 50;
const MOST_VIEWS_QUEUED = 6;
const CATCH_UP = 0.25;
const TELEPORT_METRES = 8;

export class Timeline {
  /** @type {View[]} */
  #views = [];
  #playhead = 0;
  #passed;

  /** @param {(before: View, after: View) => void} passed Called as playback reaches each view. */
  constructor(passed) {
    this.#passed = passed;
  }

  /** @param {View} view */
  push(view) {
    this.#views.push(view);
    // A hidden tab draws nothing, but its views keep coming.
    if (this.#views.length > MOST_VIEWS_QUEUED) this.#views.shift();
  }

  /**
   * @param {number} elapsed Milliseconds since the last call.
   * @returns {View | undefined}
   */
  advance(elapsed) {
    const newest = Math.max(0, this.#views.length - 1);
    const pace = 1 + (newest - this.#playhead - 1) * CATCH_UP;
    this.#playhead = Math.min(newest, this.#playhead + (elapsed / TICK_MS) * pace);
    for (;;) {
      const [before, after] = this.#views;
      if (!before || !after) return before;
      if (this.#playhead < 1) return blend(before, after, this.#playhead);
      this.#passed(before, after);
      this.#views.shift();
      this.#playhead -= 1;
    }
  }
}

/**
 * @param {View} before
 * @param {View} after
 * @param {number} share
 * @returns {View}
 */
function blend(before, after, share) {
  const targets = new Map(after.entities.map((entity) => [entity.id, entity]));
  const entities = before.entities.map((from) => {
    const to = targets.get(from.id);
    if (!to || Math.hypot(to.x - from.x, to.y - from.y) > TELEPORT_METRES) return from;
    /** @type {Entity} */
    const between = { ...from, x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
    if (between.kind === "player" && to.kind === "player") {
      const turn = to.facing - between.facing;
      between.facing += Math.atan2(Math.sin(turn), Math.cos(turn)) * share;
    }
    return between;
  });
  return { ...before, entities };
}
