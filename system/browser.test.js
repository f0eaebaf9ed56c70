// Plays the demo in Chromium, and goes on playing through the kill button.
//
// ZONEMESH names the command, CHROMIUM the browser if it isn't on the PATH, and SCREENSHOTS a
// folder for pictures.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("node:test").TestContext} TestContext */

const COMMAND = process.env.ZONEMESH ?? "target/release/zonemesh";
const PLAYING = '#arena[data-x]:not([data-x=""])';
const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };
const QUIET = ["background-networking", "component-update", "sync", "quic"].map((what) => `--disable-${what}`);

/** @returns {string | undefined} */
function findChromium() {
  const places = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  return process.env.CHROMIUM ?? places.find((place) => existsSync(place));
}

/**
 * Runs the command for the length of a test.
 * @param {TestContext} t
 * @param {string[]} args
 * @returns {Promise<{page: string, ticket: string, guests: string, child: import("node:child_process").ChildProcess}>} its `ready` event
 */
async function start(t, args) {
  const child = spawn(COMMAND, [...args, "--json"], { stdio: ["ignore", "pipe", "inherit"] });
  const exit = once(child, "exit");
  t.after(async () => {
    // The test has had its own way with it.
    if (child.killed) return void child.kill("SIGKILL");
    child.kill("SIGTERM");
    assert.deepEqual(await exit, [0, null]);
  });
  const [line] = await once(createInterface(child.stdout), "line");
  return { ...JSON.parse(line), child };
}

/**
 * Opens a page, and fails the test if it logs an error.
 * @param {TestContext} t
 * @param {string} url
 * @param {import("playwright-core").BrowserContextOptions} device
 * @param {(page: Page) => Promise<unknown>} [prepare] Runs before the page loads.
 * @returns {Promise<Page>}
 */
async function load(t, url, device, prepare) {
  const browser = await chromium.launch({ executablePath: findChromium(), args: QUIET });
  t.after(() => browser.close());
  const page = await browser.newPage(device);
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => assert.fail(error));
  await prepare?.(page);
  await page.goto(url);
  return page;
}

/** @type {typeof load} Also waits for the player's avatar. */
async function open(...args) {
  const page = await load(...args);
  await page.waitForSelector(PLAYING);
  return page;
}

/**
 * @param {Page} page
 * @param {string} name
 * @returns {Promise<number>}
 */
async function arena(page, name) {
  return Number(await page.getAttribute("#arena", `data-${name}`));
}

/**
 * Steers toward the far side until the avatar has gone three metres that way.
 * @param {Page} page
 * @param {(rightward: boolean) => Promise<void>} press
 * @param {(rightward: boolean) => Promise<void>} release
 */
async function cross(page, press, release) {
  const from = await arena(page, "x");
  const rightward = from < 24;
  await press(rightward);
  const deadline = Date.now() + 30_000;
  while (((await arena(page, "x")) - from) * (rightward ? 1 : -1) < 3) {
    assert.ok(Date.now() < deadline, "the avatar doesn't move");
    await page.waitForTimeout(20);
  }
  await release(rightward);
}

/** @param {Page} page */
async function crossByTouch(page) {
  const screen = await page.context().newCDPSession(page);
  const touch = async (/** @type {"touchStart" | "touchMove" | "touchEnd"} */ type, /** @type {number[]} */ xs) => {
    await screen.send("Input.dispatchTouchEvent", { type, touchPoints: xs.map((x) => ({ x, y: 250 })) });
  };
  const drag = async (/** @type {boolean} */ rightward) => {
    await touch("touchStart", [150]);
    await touch("touchMove", [rightward ? 230 : 70]);
  };
  await cross(page, drag, () => touch("touchEnd", []));
}

/**
 * @param {Page} page
 * @param {string} name
 */
async function shoot(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}

test("the demo plays on by keyboard and chats through three kills, and killed bots come back", async (t) => {
  const page = await open(t, (await start(t, ["demo"])).page, { viewport: { width: 1280, height: 800 } });
  const key = (/** @type {boolean} */ rightward) => (rightward ? "ArrowRight" : "ArrowLeft");
  for (let kills = 0; kills < 3; kills++) {
    await page.waitForSelector("#standbys li:nth-child(2)");
    const [owner, epoch] = [await page.textContent("#owner"), await arena(page, "epoch")];
    await page.click("#kill");
    await page.waitForSelector(`#arena:not([data-epoch="${epoch}"])`);
    await page.locator("#gap", { hasText: /^\d+\s*ms$/ }).waitFor();
    await cross(page, (way) => page.keyboard.down(key(way)), (way) => page.keyboard.up(key(way)));
    assert.notEqual(await page.textContent("#owner"), owner);
    assert.match((await page.textContent("#total")) ?? "", /^60 of 60/);
    await page.fill("#say", `So long, ${owner} <3`);
    await page.press("#say", "Enter");
    await page.locator("#chat li", { hasText: `So long, ${owner} <3` }).first().waitFor();
    await page.locator("#say").blur();
    await shoot(page, "demo");
    await page.getByText(`${owner} is back`).first().waitFor();
  }
});

test("a fleet's demo draws its zones, takes a new server, outlives a killed one, and calls the crowd", async (t) => {
  const ready = await start(t, ["demo", "--hosting", "fleet", "--bots", "30", "--size", "300", "--coins", "600"]);
  const { page, heard, until } = await visit(t, ready.page, { viewport: { width: 1280, height: 900 } });
  await page.waitForSelector('#map[data-owners="3"]');
  await page.click("#add-server");
  await page.waitForSelector('#map[data-owners="4"]');
  await page.locator("#fleet-size", { hasText: "4 servers · 30 bots" }).waitFor();
  await shoot(page, "fleet");

  const avatar = heard.get("view").me;
  await page.click("#kill");
  await page.locator("#fleet-size", { hasText: "3 servers" }).waitFor();
  await until(() => heard.get("fleet").servers.includes(heard.get("status").owner?.node));
  const tick = heard.get("view").tick;
  await until(() => heard.get("view").tick > tick + 20);
  assert.equal(heard.get("view").me, avatar);

  await page.click("#map");
  const isNear = (/** @type {{x: number, y: number}} */ { x, y }) => Math.hypot(x - 150, y - 150) < 60;
  await until(() => heard.get("fleet").bots.every(isNear));
  await shoot(page, "crowd");
  await page.getByText("Let the crowd go").click();
  await until(() => heard.get("fleet").spot === null);
});

test("on a server, chat goes to everyone, to those near, or to one player", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "zonemesh-"));
  const server = await start(t, ["serve", "--bind", "127.0.0.1", "--data-dir", folder, "--guests", "--size", "10"]);
  const pages = [];
  for (const name of ["Ada", "Bo", "Bo Jr"]) {
    const page = await load(t, server.guests, PHONE);
    await page.fill("#name", name);
    await page.tap("#enter");
    await page.waitForSelector(PLAYING);
    pages.push(page);
  }
  const [ada, bo, junior] = pages;
  await ada.locator("#scores bdi", { hasText: "Bo Jr" }).waitFor();
  for (const line of ["/to Cleo a slip", "/to bo jr a secret", "/near a word", "a shout"]) {
    await ada.fill("#say", line);
    await ada.press("#say", "Enter");
  }
  await ada.getByText("neither seen nor heard").waitFor();
  const said = async (/** @type {Page} */ page) => {
    await page.locator("#chat li", { hasText: "a shout" }).waitFor();
    return page.locator("#chat bdi:last-child").allTextContents();
  };
  assert.deepEqual(await said(junior), ["a secret", "a word", "a shout"]);
  assert.deepEqual(await said(bo), ["a word", "a shout"]);
});

test("the diagram shows the owner, the standbys, the servers, and whom this player uses", async (t) => {
  const ready = await start(t, ["demo", "--bots", "6", "--least-servers", "4"]);
  const page = await open(t, ready.page, { viewport: { width: 1280, height: 800 } });
  await page.waitForFunction(() => {
    const count = (/** @type {string} */ kind) => document.querySelectorAll(`#mesh ${kind}`).length;
    return [".station", ".wire", ".owner", ".standby", ".server"].map(count).join() === "7,6,1,2,4";
  });
  await page.locator("#servers", { hasText: "7 players · 4 servers" }).waitFor();
  const mine = /^You: player, gets the game from \w+$/;
  await page.locator("#mesh .station.mine title", { hasText: mine }).waitFor({ state: "attached" });
  await shoot(page, "mesh");
});

test("the diagram puts players under their gateways, and leaves out those who are away", async (t) => {
  const plan = "Ada owner,Bo standby,Cleo standby,Dex gateway Dex,Esme gateway Dex,Finn player Dex,Gus player Dex";
  const members = `${plan},Hana player Esme,Ivo player,Juno away`.split(",").map((line) => {
    const [name, role, gateway = null] = line.split(" ");
    return { node: name, name, role, gateway, server: role === "gateway", present: role !== "away" };
  });
  const folder = mkdtempSync(join(tmpdir(), "zonemesh-"));
  const ready = await start(t, ["play", "--bind", "127.0.0.1", "--data-dir", folder]);
  // Everyone on loopback is beside the owner, so the node's word on the mesh is replaced.
  const mesh = JSON.stringify({ type: "mesh", me: "Gus", members });
  const page = await open(t, ready.page, { viewport: { width: 1280, height: 900 } }, (blank) =>
    blank.routeWebSocket("**/ws", (socket) => {
      socket.connectToServer().onMessage((text) => socket.send(JSON.parse(`${text}`).type === "mesh" ? mesh : text));
    }),
  );
  await page.locator("#servers", { hasText: "9 players · 2 servers" }).waitFor();
  const sources = (await page.locator("#mesh title").allTextContents()).map((text) => text.replace(/:.* /, "<"));
  assert.equal(sources.slice(1).join(" "), "Bo<Ada Cleo<Ada Dex<Ada Finn<Dex Gus<Dex Esme<Ada Hana<Esme Ivo<Ada");
  await shoot(page, "gateways");
});

test("one player steers by touch, is shown an invitation, and sees names as text", async (t) => {
  const name = "<img src=x onerror=alert(1)>";
  const folder = mkdtempSync(join(tmpdir(), "zonemesh-"));
  const ready = await start(t, ["play", "--bind", "127.0.0.1", "--name", name, "--data-dir", folder]);
  const page = await open(t, ready.page, PHONE);
  await crossByTouch(page);
  await shoot(page, "phone");
  assert.equal(await page.textContent("#owner"), name);
  await page.locator("#mesh .owner title", { hasText: name }).waitFor({ state: "attached" });
  assert.equal(await page.locator("img[src=x]").count(), 0);
  assert.ok(!(await page.isVisible("#kill")) && (await page.content()).includes("zonemesh play --party zm-"));
});

/**
 * Starts a member that takes guests.
 * @param {TestContext} t
 * @param {string[]} args
 */
function member(t, ...args) {
  const folder = mkdtempSync(join(tmpdir(), "zonemesh-"));
  return start(t, ["play", "--bind", "127.0.0.1", "--data-dir", folder, "--guests", ...args]);
}

/**
 * Loads a page, by default on a phone, and listens in on its sockets.
 * @param {TestContext} t
 * @param {string} url
 * @param {import("playwright-core").BrowserContextOptions} [device]
 */
async function visit(t, url, device = PHONE) {
  /** @type {Map<string, any>} The newest message of each type, and the door that it came through. */
  const heard = new Map();
  const page = await load(t, url, device, async (blank) => {
    blank.on("websocket", (socket) =>
      socket.on("framereceived", ({ payload }) => {
        const message = JSON.parse(`${payload}`);
        heard.set(message.type, { ...message, door: new URL(socket.url()).host });
        if (message.entities?.some((/** @type {any} */ entity) => entity.dashing)) heard.set("dash", message);
      }),
    );
  });
  const until = async (/** @type {() => unknown} */ done) => {
    const deadline = Date.now() + 60_000;
    while (!done()) {
      assert.ok(Date.now() < deadline, `waited in vain for ${done}`);
      await page.waitForTimeout(20);
    }
  };
  return { page, heard, until };
}

test("a guest plays on a phone, and keeps its avatar when its member dies or its page reloads", async (t) => {
  const ada = await member(t, "--name", "Ada", "--weight", "90");
  const bo = await member(t, "--name", "Bo", "--weight", "10", "--join", ada.ticket);
  const [name, line] = ["<img src=x onerror=alert(1)>", "<script>alert(1)</script><img src=x>"];
  const { page, heard, until } = await visit(t, ada.guests);
  await page.locator("#name").pressSequentially(name);
  await shoot(page, "guest-door");
  await page.press("#name", "Enter");
  await page.waitForSelector(PLAYING);
  await crossByTouch(page);
  await page.tap("#dash");
  await until(() => heard.has("dash"));
  await page.fill("#say", line);
  await page.press("#say", "Enter");
  await page.locator("#chat li", { hasText: `${name} ${line}` }).waitFor();
  await shoot(page, "guest");
  assert.equal(await page.locator("img[src=x], #chat script").count(), 0);
  assert.ok(!(await page.isVisible("#invite")) && !(await page.content()).includes("zonemesh play"));

  const avatar = heard.get("view").me;
  await page.reload();
  assert.equal(await page.inputValue("#name"), name);
  heard.clear();
  await page.tap("#enter");
  await until(() => heard.get("view")?.me && heard.get("doors")?.doors.length && heard.get("status").standbys.length);
  assert.equal(heard.get("view").me, avatar);

  const killed = Date.now();
  ada.child.kill("SIGKILL");
  await until(() => heard.get("view").door === new URL(bo.guests).host && heard.get("view").me);
  t.diagnostic(`the guest had views again after ${Date.now() - killed} ms`);
  assert.equal(heard.get("view").me, avatar);
  await crossByTouch(page);

  const own = await open(t, bo.page, { viewport: { width: 1280, height: 800 } });
  assert.equal(await own.getAttribute("#guests a", "href"), bo.guests);
  await own.waitForFunction(() => document.querySelector("#guests img")?.naturalWidth);
  await own.locator("#scores bdi", { hasText: name }).waitFor();
  await shoot(own, "qr");
});

test("a guest moves on from a member that hangs and from one that leaves, and yields to a newer tab", async (t) => {
  const ada = await member(t, "--weight", "90");
  const members = [ada, await member(t, "--weight", "0", "--join", ada.ticket)];
  members.push(await member(t, "--weight", "0", "--join", ada.ticket));
  for (const [signal, own] of [["SIGSTOP", members[1]], ["SIGTERM", members[2]]]) {
    const { page, heard, until } = await visit(t, own.guests);
    await page.tap("#enter");
    await until(() => heard.get("view")?.me && heard.get("doors")?.doors.includes(new URL(ada.guests).origin));
    const { me, door } = heard.get("view");
    own.child.kill(signal);
    await until(() => heard.get("view").door !== door && heard.get("view").me);
    assert.equal(heard.get("view").me, me, signal);
    await page.close();
  }

  const { page } = await visit(t, ada.guests);
  await page.tap("#enter");
  await page.waitForSelector(PLAYING);
  const [tab] = await Promise.all([page.waitForEvent("popup"), page.evaluate(() => void window.open(location.href))]);
  await tab.tap("#enter");
  await tab.waitForSelector(PLAYING);
  await page.locator("#refusal", { hasText: "another tab" }).waitFor();
});

test("a guest who is refused is told why, and is asked for a password only if that can help", async (t) => {
  const ready = await member(t);
  const page = await load(t, ready.guests.replace(/=.*/, "=wrong"), PHONE);
  await page.tap("#enter");
  await page.locator("#refusal", { hasText: "another game" }).waitFor();
  assert.ok(!(await page.isVisible("#password")));

  // A party has no accounts, so the refusal is made up.
  await page.routeWebSocket("**/ws", (socket) =>
    socket.onMessage((text) => {
      const { type, name, password } = JSON.parse(`${text}`);
      const said = `<b>${name}:${password}</b>`;
      if (type === "hello") socket.send(JSON.stringify({ type: "refused", text: said, login: true, retry: false }));
    }),
  );
  await page.reload();
  await page.fill("#name", "Gwen");
  await page.tap("#enter");
  await page.fill("#password", "sesame");
  await page.tap("#enter");
  await page.getByText("<b>Gwen:sesame</b>").waitFor();
  await shoot(page, "guest-login");
});
