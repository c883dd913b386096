// What the scenarios share: a browser, and the stage that browser_test.go sets.

import assert from "node:assert/strict";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

export const { STAGE, SITE, ADMIN, RELAY } = process.env;

// Only a failing run uses this up.
const patience = 60_000;

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--host-resolver-rules=MAP caddy.test 127.0.0.1"],
});
after(() => browser.close());

// open returns a signed-in page. The test fails if the page throws, breaks its
// content policy, or asks for anything from another origin.
export async function open(t, hash = "", { at = SITE, ...options } = {}) {
  const context = await browser.newContext({ httpCredentials: { username: "ops", password: "pw" }, viewport: { width: 1280, height: 900 }, ...options });
  context.setDefaultTimeout(patience);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a script said ${dialog.message()}`));
  page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin === new URL(at).origin || faults.push(`requested ${request.url()}`));
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  // The page's clock runs as usual, but polled can move it on.
  await page.clock.install();
  await page.goto(`${at}#/${hash}`);
  return page;
}

export async function stage(action, details = {}) {
  const response = await fetch(`${STAGE}/${action}`, { method: "POST", body: JSON.stringify(details) });
  assert.ok(response.ok, await response.clone().text());
  return response.json();
}

export const send = (provider, { body, ...details }) =>
  stage("send", { provider, ...details, body: body && Buffer.from(body).toString("base64") });

export const stripe = (id, type = "invoice.paid", details = {}) =>
  send("stripe", { body: JSON.stringify({ id, object: "event", type, created: 1, data: { object: { id: `in_${id}`, object: "invoice", customer: `cus_${id}` } } }), ...details });

export const api = async (path) => (await fetch(RELAY + path)).json();

export async function until(what, holds) {
  for (const deadline = Date.now() + patience; !(await holds()); await sleep(20)) assert.ok(Date.now() < deadline, `gave up waiting for ${what}`);
}

export const reaches = (id, state, attempts) =>
  until(`${id} to be ${state}`, async () => {
    const event = await api(`events/${id}`);
    return event.state === state && (attempts === undefined || event.attempts === attempts);
  });

// polled waits for a locator to appear, cutting short the page's rests between polls.
export const polled = (locator) =>
  until(String(locator), async () => (await locator.isVisible()) || (await locator.page().clock.runFor(500), false));

export const button = (within, name) => within.getByRole("button", { name, exact: true });

export const rows = (page) => page.locator(".events tbody tr");

export const row = (page, text) => rows(page).filter({ hasText: text });

// confirm presses the dialog's button, whose name has to give the right count.
export async function confirm(page, name) {
  await button(page.getByRole("dialog"), name).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}
