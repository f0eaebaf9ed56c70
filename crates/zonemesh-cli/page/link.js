// The WebSocket to the server, reopened whenever it closes.

/** @import { PageMessage, ServerMessage } from "./protocol.js" */

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 2000;

/**
 * @param {{opened: () => void, closed: () => void, received: (message: ServerMessage) => void}} on
 * @returns {(message: PageMessage) => boolean} False while the link is down. It drops messages then: late, they would mislead.
 */
export function connect(on) {
  const url = `${location.protocol === "https:" ? "wss" : "ws"}://${location.host}/ws`;
  let retry = FIRST_RETRY_MS;
  let socket = open();

  function open() {
    const fresh = new WebSocket(url);
    fresh.addEventListener("open", on.opened);
    fresh.addEventListener("message", (event) => {
      retry = FIRST_RETRY_MS;
      on.received(JSON.parse(event.data));
    });
    fresh.addEventListener("close", () => {
      on.closed();
      setTimeout(() => (socket = open()), retry);
      retry = Math.min(retry * 2, LONGEST_RETRY_MS);
    });
    return fresh;
  }

  return (message) => {
    if (socket.readyState !== WebSocket.OPEN) return false;
    socket.send(JSON.stringify(message));
    return true;
  };
}
