// Chooses what part of the arena the canvas shows, and at what scale.

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{scale: number, project: (metres: Point) => Point}} Camera */

const LEGIBLE_PX_PER_METRE = 6.5;
const FOLLOW_PX_PER_METRE = 12;
const FOLLOW_METRES = 44;
const SIGHT_METRES = 100;
// A larger arena has corners that are out of each other's sight.
export const LARGEST_SEEN_WHOLE = 70;
const SIDE_MARGIN_PX = 10;
// Room for a crown above the top wall and a name below the bottom one.
const HEADROOM_PX = 32;
const FOLLOW_MARGIN_PX = 48;

/**
 * @param {number} width
 * @param {number} height
 * @param {number} size
 * @param {Point} focus
 * @returns {Camera}
 */
export function aim(width, height, size, focus) {
  const side = Math.min(width, height);
  const fit = Math.min(width - 2 * SIDE_MARGIN_PX, height - 2 * HEADROOM_PX) / size;
  const whole = fit >= LEGIBLE_PX_PER_METRE && size <= LARGEST_SEEN_WHOLE;
  const scale = whole
    ? fit
    : Math.max(FOLLOW_PX_PER_METRE, side / FOLLOW_METRES, Math.hypot(width, height) / SIGHT_METRES);
  /** @type {(extent: number, at: number) => number} */
  const origin = (extent, at) => {
    const spare = extent - size * scale;
    if (spare >= 0) return spare / 2;
    return Math.min(FOLLOW_MARGIN_PX, Math.max(spare - FOLLOW_MARGIN_PX, extent / 2 - at * scale));
  };
  const left = origin(width, focus.x);
  const top = origin(height, focus.y);
  return { scale, project: ({ x, y }) => ({ x: left + x * scale, y: top + y * scale }) };
}
