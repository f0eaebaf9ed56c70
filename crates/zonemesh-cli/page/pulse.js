// The strip chart of the time between views: one bar for each, gold where the owner changed.

/** @import { View } from "./protocol.js" */
import { find, freshCanvas, reducedMotion } from "./dom.js";
import { GOLD, TEAL } from "./theme.js";
import { TICK_MS } from "./timeline.js";

const BAR_PITCH_PX = 3;
const MOST_BARS = 260;
const FULL_HEIGHT_MS = 150;

export class Pulse {
  #canvas = find("#pulse", HTMLCanvasElement);
  /** @type {{ms: number, takeover: boolean}[]} */
  #bars = [];
  /** @type {{at: number, epoch: number} | null} */
  #last = null;
  #count = 0;
  #stale = false;

  /**
   * @param {View} view
   * @param {number} at
   */
  record(view, at) {
    if (this.#last) this.#bars.push({ ms: at - this.#last.at, takeover: view.epoch !== this.#last.epoch });
    if (this.#bars.length > MOST_BARS) this.#bars.shift();
    this.#last = { at, epoch: view.epoch };
    this.#count += 1;
    // With reduced motion the chart steps once a second instead of scrolling.
    this.#stale ||= !reducedMotion.matches || this.#count % (1000 / TICK_MS) === 0;
  }

  /** Keeps a break in the page's own link from showing as a wait in the game. */
  interrupt() {
    this.#last = null;
  }

  draw() {
    if (!this.#stale) return;
    this.#stale = false;
    const { pen, width, height } = freshCanvas(this.#canvas);
    /** @param {number} ms */
    const tall = (ms) => Math.max(1, Math.min(1, ms / FULL_HEIGHT_MS) * height);
    pen.fillStyle = "#202d3a";
    pen.fillRect(0, Math.round(height - tall(TICK_MS)), width, 1);
    this.#bars.forEach(({ ms, takeover }, index) => {
      const x = width - (this.#bars.length - index) * BAR_PITCH_PX;
      pen.globalAlpha = takeover ? 1 : 0.14 + 0.4 * Math.max(0, x / width);
      pen.fillStyle = takeover ? GOLD : TEAL;
      pen.fillRect(x, height - tall(ms), BAR_PITCH_PX - 1, tall(ms));
    });
    pen.globalAlpha = 1;
  }
}
