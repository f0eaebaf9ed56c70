// Draws the floor and each kind of thing on it, at places given in pixels.

/** @import { Camera, Point } from "./camera.js" */
/** @import { Player } from "./protocol.js" */
/** @typedef {CanvasRenderingContext2D} Pen */
import { CORAL, FONT, GOLD, NIGHT, SOFT, TEAL, TEXT, colourOf } from "./theme.js";

const TURN = 2 * Math.PI;
const GRID_METRES = 4;
const LONGEST_NAME = 16;
const FADE_PX = 16;
const CROWN = new Path2D("M4 19 2 7l6 4.5L12 4l4 7.5L22 7l-2 12z");
const SHIELD = new Path2D("m12 3 8 3v6c0 4-3 7.5-8 9.5C7 19.5 4 16 4 12V6z");

/** @type {(pen: Pen, at: Point, radius: number, fill: string | CanvasGradient) => void} */
export function disc(pen, at, radius, fill) {
  pen.beginPath();
  pen.arc(at.x, at.y, radius, 0, TURN);
  pen.fillStyle = fill;
  pen.fill();
}

/** @type {(pen: Pen, at: Point, radius: number, colour: string, width: number) => void} */
export function ring(pen, at, radius, colour, width) {
  pen.beginPath();
  pen.arc(at.x, at.y, radius, 0, TURN);
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.stroke();
}

/** @type {(pen: Pen, at: Point, radius: number, colour: string) => void} */
export function glow(pen, at, radius, colour) {
  const light = pen.createRadialGradient(at.x, at.y, 0, at.x, at.y, radius);
  light.addColorStop(0, `${colour}48`);
  light.addColorStop(0.45, `${colour}16`);
  light.addColorStop(1, `${colour}00`);
  disc(pen, at, radius, light);
}

/** @type {(pen: Pen, text: string, at: Point, colour: string, size: number) => void} */
export function label(pen, text, at, colour, size) {
  pen.font = `600 ${size}px ${FONT}`;
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  pen.fillStyle = colour;
  pen.fillText(text, at.x, at.y);
}

/** @type {(pen: Pen, camera: Camera, size: number, width: number, height: number) => void} */
export function floor(pen, camera, size, width, height) {
  const corner = camera.project({ x: 0, y: 0 });
  const side = size * camera.scale;
  pen.beginPath();
  pen.roundRect(corner.x - 4, corner.y - 4, side + 8, side + 8, 14);
  pen.fillStyle = "#101b25";
  pen.fill();
  pen.strokeStyle = "#2a3d4d";
  pen.lineWidth = 1;
  pen.stroke();

  const step = GRID_METRES * camera.scale;
  /** @type {(start: number, extent: number) => number[]} */
  const lines = (start, extent) => {
    const found = [];
    const end = Math.min(extent + step, start + side - 1);
    for (let at = start + step * Math.max(1, Math.floor(-start / step)); at < end; at += step) found.push(at);
    return found;
  };
  const columns = lines(corner.x, width);
  const rows = lines(corner.y, height);
  pen.fillStyle = "#14212d";
  for (const x of columns) pen.fillRect(x - 0.5, corner.y, 1, side);
  for (const y of rows) pen.fillRect(corner.x, y - 0.5, side, 1);
  pen.fillStyle = "#2a3d4d";
  for (const x of columns) for (const y of rows) pen.fillRect(x - 1, y - 1, 2, 2);

  const middle = camera.project({ x: size / 2, y: size / 2 });
  ring(pen, middle, side / 6, "#1a2a37", 1);
}

/** @type {(pen: Pen, at: Point, count: number, scale: number) => void} */
export function coins(pen, at, count, scale) {
  const radius = Math.max(3, 0.33 * scale);
  disc(pen, at, radius * 2, `${GOLD}0d`);
  for (let layer = 0; layer < Math.min(count, 3); layer++) {
    const y = at.y - layer * radius * 0.55;
    disc(pen, { x: at.x, y: y + radius * 0.28 }, radius, "#94681f");
    disc(pen, { x: at.x, y }, radius, GOLD);
    if (radius > 4) ring(pen, { x: at.x, y }, radius * 0.55, "#cf9a3c", 1);
  }
  if (count > 1) label(pen, `×${count}`, { x: at.x, y: at.y + radius + 9 }, GOLD, 10);
}

/** @param {number} scale */
export function playerRadius(scale) {
  return Math.max(7, 0.7 * scale);
}

/** @type {(pen: Pen, at: Point, who: Player, radius: number, isMe: boolean, time: number) => void} */
export function player(pen, at, who, radius, isMe, time) {
  const colour = who.away ? SOFT : colourOf(who.id);
  pen.save();
  pen.translate(at.x, at.y);
  pen.rotate(who.facing);
  const centre = { x: 0, y: 0 };
  if (who.away) {
    pen.globalAlpha = 0.55;
    pen.setLineDash([3, 3]);
    disc(pen, centre, radius, `${colour}22`);
    ring(pen, centre, radius, colour, 1.5);
  } else {
    if (who.dashing) streak(pen, radius, colour);
    if (isMe) ring(pen, centre, radius + 4, `${TEXT}99`, 1.5);
    disc(pen, centre, radius, colour);
  }
  for (const side of [-1, 1]) {
    disc(pen, { x: radius * 0.4, y: side * radius * 0.33 }, radius * 0.16, who.away ? colour : NIGHT);
  }
  if (who.stunned) {
    for (let star = 0; star < 3; star++) {
      const angle = time / 160 + (star * TURN) / 3;
      disc(pen, { x: Math.cos(angle) * (radius + 6), y: Math.sin(angle) * (radius + 6) }, 2, CORAL);
    }
  }
  pen.restore();
}

/** @type {(pen: Pen, radius: number, colour: string) => void} */
function streak(pen, radius, colour) {
  const tail = -radius * 6;
  const fade = pen.createLinearGradient(0, 0, tail, 0);
  fade.addColorStop(0, `${colour}99`);
  fade.addColorStop(1, `${colour}00`);
  pen.beginPath();
  pen.moveTo(0, -radius);
  pen.lineTo(tail, -radius * 0.3);
  pen.lineTo(tail, radius * 0.3);
  pen.lineTo(0, radius);
  pen.fillStyle = fade;
  pen.fill();
}

/** @type {(pen: Pen, at: Point, who: Player, radius: number, isMe: boolean) => void} */
export function nameTag(pen, at, who, radius, isMe) {
  const below = { x: at.x, y: at.y + radius + (isMe ? 16 : 12) };
  if (isMe) {
    pen.beginPath();
    pen.roundRect(below.x - 17, below.y - 8, 34, 15, 8);
    pen.fillStyle = TEXT;
    pen.fill();
    label(pen, "YOU", below, NIGHT, 10);
    return;
  }
  const letters = [...who.name];
  const name = letters.length > LONGEST_NAME ? `${letters.slice(0, LONGEST_NAME - 1).join("")}…` : who.name;
  label(pen, name, below, who.away ? `${SOFT}88` : colourOf(who.id), radius > 8 ? 12 : 10);
}

/** @type {(pen: Pen, shape: Path2D, at: Point, size: number, colour: string) => void} */
function badge(pen, shape, at, size, colour) {
  pen.save();
  pen.translate(at.x - size / 2, at.y - size / 2);
  pen.scale(size / 24, size / 24);
  pen.fillStyle = colour;
  pen.fill(shape);
  pen.restore();
}

/** @type {(pen: Pen, head: Point, radius: number, zoom: number) => void} */
export function crown(pen, head, radius, zoom) {
  const size = 13 + radius;
  badge(pen, CROWN, { x: head.x, y: head.y - radius - size / 2 }, size * zoom, GOLD);
}

/** @type {(pen: Pen, head: Point, radius: number) => void} */
export function shield(pen, head, radius) {
  const size = 8 + radius * 0.7;
  badge(pen, SHIELD, { x: head.x, y: head.y - radius - size / 2 - 4 }, size, TEAL);
}

/**
 * The stream of copies from the owner to a standby.
 * @type {(pen: Pen, from: Point, to: Point, time: number) => void}
 */
export function tether(pen, from, to, time) {
  const blend = pen.createLinearGradient(from.x, from.y, to.x, to.y);
  blend.addColorStop(0, `${GOLD}80`);
  blend.addColorStop(1, `${TEAL}80`);
  pen.save();
  pen.beginPath();
  pen.moveTo(from.x, from.y);
  pen.lineTo(to.x, to.y);
  pen.setLineDash([2, 7]);
  pen.lineDashOffset = -(time / 45) % 9;
  pen.lineCap = "round";
  pen.lineWidth = 1.25;
  pen.strokeStyle = blend;
  pen.stroke();
  pen.restore();
}

/**
 * A CSS mask would do the same, but over the whole canvas on every frame.
 * @type {(pen: Pen, width: number, height: number) => void}
 */
export function fadeEdges(pen, width, height) {
  pen.save();
  pen.globalCompositeOperation = "destination-out";
  for (const edge of [0, height]) {
    const fade = pen.createLinearGradient(0, edge - FADE_PX, 0, edge + FADE_PX);
    fade.addColorStop(0, "#0000");
    fade.addColorStop(0.5, "#000");
    fade.addColorStop(1, "#0000");
    pen.fillStyle = fade;
    pen.fillRect(0, edge - FADE_PX, width, 2 * FADE_PX);
  }
  pen.restore();
}
