// A night on call, in order: each test starts where the last one ended.

import assert from "node:assert/strict";
import { test } from "node:test";
import { api, button, confirm, open, polled, reaches, row, send, stage, stripe, until } from "./stage.js";

const headline = (page, name) => page.getByRole("heading", { level: 1, name });
const inbox = (page, name) => page.locator(".inboxes tbody tr").filter({ hasText: name });
const total = (page, name) => page.locator(".totals div").filter({ hasText: name }).locator("dd").innerText();
const paused = async () => (await api("status")).inboxes.filter((one) => one.paused).map((one) => one.name);

test("with no events, every page says so", async (t) => {
  const page = await open(t);
  await headline(page, "Nothing is wrong.").waitFor();
  for (const [tab, text] of [["Events", "No events yet"], ["Failures", "Nothing is failing"], ["Quarantine", "The quarantine is empty"]]) {
    await page.getByRole("link", { name: tab, exact: true }).click();
    await page.getByText(text).waitFor();
  }
  for (const [hash, text] of [["events/whi_none", "No such event"], ["constructor", "No such page"]]) {
    await page.evaluate((hash) => (location.hash = `/${hash}`), hash);
    await page.getByText(text).waitFor();
  }
});

test("traffic is counted and drawn", async (t) => {
  const page = await open(t);
  for (const id of ["evt_a", "evt_b", "evt_b"]) await stripe(id);
  await polled(page.getByText("2 events were delivered in the last day"));
  await polled(page.locator(".totals div").filter({ hasText: "Duplicates1" }));
  assert.equal(await total(page, "Accepted"), "2");
  assert.ok(await page.locator(".above rect.busy").count());
  await button(page, "Last day").click();
  assert.match(page.url(), /range=hours$/);
  assert.equal(await total(page, "Accepted"), "2");
  await page.locator(".plot").hover({ position: { x: 2, y: 50 } });
  assert.equal(await total(page, "Accepted"), "0", "nothing came a day ago");
});

test("failures lead to their cause, and one group is retried", async (t) => {
  await stage("answer", { status: 500, text: "no such column" });
  const failing = [await stripe("evt_c"), await stripe("evt_d")];
  for (const id of failing) await reaches(id, "pending", 1);
  await stage("answer", { status: 404 });
  const other = await stripe("evt_e");
  await reaches(other, "pending", 1);

  const page = await open(t);
  await headline(page, "Deliveries from stripe are failing, and 3 events are waiting.").waitFor();
  assert.match(await page.title(), /^\(1\) Overview/);
  assert.equal(await inbox(page, "stripe").locator('[data-label="Backlog"]').innerText(), "3");
  assert.match(await inbox(page, "stripe").locator('[data-label="Oldest"]').innerText(), /^\d+[sm]/);
  await page.getByRole("link", { name: "See the failures" }).click();
  const group = page.locator(".group").filter({ hasText: "The app answered 500" });
  await group.getByText("no such column").waitFor();

  await stage("answer", { status: 200 });
  await button(group, "Retry all").click();
  await confirm(page, "Retry 2 events");
  for (const id of failing) await reaches(id, "delivered", 2);
  await button(page.locator(".group").filter({ hasText: "404" }), "Discard all").click();
  await page.getByText("1 has not been delivered, and never will be.").waitFor();
  await confirm(page, "Discard 1 event");
  await reaches(other, "skipped", 1);
  await polled(page.getByText("Nothing is failing"));
});

test("a dead event is replayed from the first screen", async (t) => {
  await stage("answer", { status: 500 });
  const id = await send("shopify", { id: "order-1" });
  await reaches(id, "dead");
  await stage("answer", { status: 200 });
  const page = await open(t);
  await headline(page, "shopify has given up on 1 event.").waitFor();
  await page.getByRole("link", { name: "See the dead events" }).click();
  await button(page, "Replay matching").click();
  await confirm(page, "Replay 1 event");
  await reaches(id, "delivered");
});

test("an app that is down is named, until it is back", async (t) => {
  await send("github", { id: "push-1" });
  const page = await open(t);
  await polled(headline(page, /^The app behind github has been down for .*, and 1 event is waiting/));
  await inbox(page, "github").getByText("App down").waitFor();
  await stage("start-github-app");
  await polled(headline(page, "Nothing is wrong."));
});

test("inboxes are paused and resumed, singly and together", async (t) => {
  const page = await open(t);
  await button(page, "Pause stripe").click();
  await confirm(page, "Pause stripe");
  await headline(page, "stripe is paused.").waitFor();
  const id = await stripe("evt_held");
  await polled(headline(page, "stripe is paused, and 1 event is waiting."));
  await button(page, "Pause all").click();
  await confirm(page, "Pause 2 inboxes");
  await button(page, "Resume github").waitFor();
  await button(page, "Resume shopify").waitFor();
  assert.deepEqual(await paused(), ["github", "shopify", "stripe"]);
  await button(page, "Resume all").click();
  await confirm(page, "Resume 3 inboxes");
  await reaches(id, "delivered");
  await until("all to resume", async () => !(await paused()).length);
});

test("a wrong secret is explained, and its requests can only be discarded", async (t) => {
  await stripe("evt_refused", "invoice.paid", { secret: "whsec_another" });
  const page = await open(t);
  await polled(headline(page, "stripe has refused 1 request: wrong secret."));
  await page.getByRole("link", { name: "See the quarantine" }).click();
  await page.locator(".group").getByText("Give the inbox the provider’s current secret").waitFor();
  await row(page, "Wrong secret").getByRole("link").click();
  await page.getByText("Received and refused").waitFor();
  assert.equal(await page.getByRole("button", { name: /Replay|Retry/ }).count(), 0);
  await button(page, "Discard").click();
  await confirm(page, "Discard 1 request");
  await page.getByText("No such event").waitFor();
});

test("with Caddy stopped the page does not say that all is well", async (t) => {
  const page = await open(t);
  await headline(page, "Nothing is wrong.").waitFor();
  await stage("stop-caddy");
  await polled(page.getByRole("alert").getByText("Caddy is not answering."));
  await headline(page, "There is no telling whether anything is wrong.").waitFor();
  await button(page, "Pause stripe").click();
  await confirm(page, "Pause stripe");
  await page.getByText("Could not pause stripe").waitFor();
  await stage("start-caddy");
  await polled(headline(page, "Nothing is wrong."));
  assert.equal(await page.locator("#connection").innerText(), "");
});

// These take a quarter of an hour or a broken disk to bring about, so the real status is altered on its way.
test("slow troubles and the store's are put into words, worst first", async (t) => {
  const page = await open(t);
  const real = await api("status");
  const anHourAgo = new Date(Date.parse(real.now) - 3_630_000).toISOString();
  const stripeWith = (changes, pending) => ({ name: "stripe", minutes: [], hours: [], refusals: [], events: { pending, dead: 0, quarantined: 0 }, ...changes });
  const alarm = (kind, inbox) => ({ kind, inbox, message: "the disk is full" });
  for (const [inboxes, alarms, want] of [
    [[stripeWith({ health: "behind", oldest_pending: anHourAgo }, 1200)], [alarm("backlog", "stripe")], "stripe is 1h behind, and 1,200 events are waiting."],
    [[stripeWith({ health: "unconfigured" }, 2)], [], "stripe has left the configuration, and 2 events are waiting."],
    [[stripeWith({ health: "refusing", refusals: [{ cause: "expired", count: 9 }] }, 0)], [alarm("refusals", "stripe")], "stripe has refused 9 requests: signed too long ago."],
    [[stripeWith({ health: "paused", paused: true }, 0)], [alarm("store_failing")], "New events cannot be stored."],
    [[stripeWith({ health: "ok" }, 0)], [alarm("of_a_new_kind", "stripe")], "stripe needs attention."],
  ]) {
    await page.route("**/status", (route) => route.fulfill({ json: { ...real, ok: !alarms.length, inboxes, alarms } }));
    await polled(headline(page, want));
  }
});

test("a slow answer shows that the page is loading", async (t) => {
  const page = await open(t);
  await headline(page, "Nothing is wrong.").waitFor();
  let release;
  const held = new Promise((resolve) => (release = resolve));
  await page.route("**/events?*", (route) => held.then(() => route.continue()));
  await page.getByRole("link", { name: "Events", exact: true }).click();
  await page.getByText("Loading…").waitFor();
  release();
  await row(page, "evt_held").waitFor();
});
