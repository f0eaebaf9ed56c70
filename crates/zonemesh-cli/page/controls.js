// Turns keys, drags on the arena and the two buttons into messages for the server.

/** @import { PageMessage } from "./protocol.js" */
import { find, isTyping } from "./dom.js";

// Keyed by position, so that WASD keeps its shape on every keyboard layout.
const LEFT = ["KeyA", "ArrowLeft"];
const RIGHT = ["KeyD", "ArrowRight"];
const UP = ["KeyW", "ArrowUp"];
const DOWN = ["KeyS", "ArrowDown"];
const RUN_KEYS = [...LEFT, ...RIGHT, ...UP, ...DOWN];
const STICK_REACH_PX = 40;
const STICK_DEAD_PX = 5;

/**
 * @param {(message: PageMessage) => void} send
 * @returns {() => void} Sends the present input again, for a server that has not heard it.
 */
export function bindControls(send) {
  const arena = find("#arena", HTMLCanvasElement);
  const stick = find("#stick", HTMLElement);
  const dash = find("#dash", HTMLButtonElement);
  const kill = find("#kill", HTMLButtonElement);
  const say = find("#say", HTMLInputElement);
  /** @type {Set<string>} */
  const held = new Set();
  /** @type {{pointer: number, fromX: number, fromY: number, x: number, y: number} | null} */
  let drag = null;
  let sent = { x: 0, y: 0 };

  /** @param {string[]} keys */
  const pressed = (keys) => Number(keys.some((key) => held.has(key)));

  function report({ dash = false, always = false } = {}) {
    const rawX = pressed(RIGHT) - pressed(LEFT) + (drag?.x ?? 0);
    const rawY = pressed(DOWN) - pressed(UP) + (drag?.y ?? 0);
    const length = Math.max(1, Math.hypot(rawX, rawY));
    const x = Math.round((rawX / length) * 100) / 100;
    const y = Math.round((rawY / length) * 100) / 100;
    if (!dash && !always && x === sent.x && y === sent.y) return;
    sent = { x, y };
    send({ type: "input", input: { x, y, dash } });
  }

  /** @param {Record<string, number>} lengths */
  function placeStick(lengths) {
    for (const [name, px] of Object.entries(lengths)) stick.style.setProperty(`--${name}`, `${px}px`);
  }

  function endDrag() {
    drag = null;
    stick.hidden = true;
    report();
  }

  function letGo() {
    held.clear();
    endDrag();
  }

  addEventListener("keydown", (event) => {
    if (isTyping(event) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (RUN_KEYS.includes(event.code)) {
      event.preventDefault();
      held.add(event.code);
      report();
    } else if (event.code === "Space") {
      event.preventDefault();
      if (!event.repeat) report({ dash: true });
    } else if (event.key.toLowerCase() === "k" && !event.repeat) {
      kill.click();
    }
  });
  addEventListener("keyup", (event) => {
    if (isTyping(event)) return;
    // A focused button would take the release of Space as a click.
    if (event.code === "Space") event.preventDefault();
    // macOS reports no release for keys let go while Command was down.
    if (event.key === "Meta") held.clear();
    held.delete(event.code);
    report();
  });
  addEventListener("blur", letGo);
  say.addEventListener("focus", letGo);

  arena.addEventListener("pointerdown", (event) => {
    if (drag || event.button !== 0) return;
    // A drag by finger would leave the focus, and so the keyboard, where they are.
    say.blur();
    arena.setPointerCapture(event.pointerId);
    drag = { pointer: event.pointerId, fromX: event.clientX, fromY: event.clientY, x: 0, y: 0 };
    placeStick({ x: event.offsetX, y: event.offsetY, dx: 0, dy: 0 });
    stick.hidden = false;
  });
  arena.addEventListener("pointermove", (event) => {
    if (drag?.pointer !== event.pointerId) return;
    const dx = event.clientX - drag.fromX;
    const dy = event.clientY - drag.fromY;
    const distance = Math.hypot(dx, dy);
    const perPixel = distance < STICK_DEAD_PX ? 0 : 1 / Math.max(distance, STICK_REACH_PX);
    drag.x = dx * perPixel;
    drag.y = dy * perPixel;
    placeStick({ dx: drag.x * STICK_REACH_PX, dy: drag.y * STICK_REACH_PX });
    report();
  });
  for (const ending of /** @type {const} */ (["pointerup", "pointercancel"])) {
    arena.addEventListener(ending, (event) => {
      if (drag?.pointer === event.pointerId) endDrag();
    });
  }

  // A second finger makes no click while the first is steering.
  dash.addEventListener("pointerdown", () => report({ dash: true }));
  dash.addEventListener("click", (event) => {
    const byPointer = event.detail > 0;
    if (!byPointer) report({ dash: true });
  });
  kill.addEventListener("click", () => send({ type: "kill" }));

  return () => report({ always: true });
}
