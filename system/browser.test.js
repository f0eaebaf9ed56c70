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
 * @returns {Promise<{page: string, ticket: string}>} its `ready` event
 */
async function start(t, args) {
  const child = spawn(COMMAND, [...args, "--json"], { stdio: ["ignore", "pipe", "inherit"] });
  const exit = once(child, "exit");
  t.after(async () => {
    child.kill("SIGTERM");
    assert.deepEqual(await exit, [0, null]);
  });
  const [line] = await once(createInterface(child.stdout), "line");
  return JSON.parse(line);
}

/**
 * Opens a page, and fails the test if it logs an error.
 * @param {TestContext} t
 * @param {string} url
 * @param {import("playwright-core").BrowserContextOptions} device
 * @returns {Promise<Page>}
 */
async function open(t, url, device) {
  const browser = await chromium.launch({ executablePath: findChromium(), args: QUIET });
  t.after(() => browser.close());
  const page = await browser.newPage(device);
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => assert.fail(error));
  await page.goto(url);
  await page.waitForSelector('#arena[data-x]:not([data-x=""])');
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

test("one player steers by touch, is shown an invitation, and sees names as text", async (t) => {
  const name = "<img src=x onerror=alert(1)>";
  const folder = mkdtempSync(join(tmpdir(), "zonemesh-"));
  const ready = await start(t, ["play", "--bind", "127.0.0.1", "--name", name, "--data-dir", folder]);
  const page = await open(t, ready.page, { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true });
  const screen = await page.context().newCDPSession(page);
  const touch = async (/** @type {"touchStart" | "touchMove" | "touchEnd"} */ type, /** @type {number[]} */ xs) => {
    await screen.send("Input.dispatchTouchEvent", { type, touchPoints: xs.map((x) => ({ x, y: 250 })) });
  };
  const drag = async (/** @type {boolean} */ rightward) => {
    await touch("touchStart", [150]);
    await touch("touchMove", [rightward ? 230 : 70]);
  };
  await cross(page, drag, () => touch("touchEnd", []));
  await shoot(page, "phone");
  assert.equal(await page.textContent("#owner"), name);
  await page.locator("#mesh .owner title", { hasText: name }).waitFor({ state: "attached" });
  assert.equal(await page.locator("img[src=x]").count(), 0);
  assert.ok(!(await page.isVisible("#kill")) && (await page.content()).includes("zonemesh play --party zm-"));
});
