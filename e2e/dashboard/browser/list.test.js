import assert from "node:assert/strict";
import { test } from "node:test";
import { api, button, confirm, open, polled, reaches, row, rows, send, stage, stripe, until } from "./stage.js";

const ids = [];
for (let i = 0; i < 60; i++) ids.push(await stripe(`evt_${String(i).padStart(2, "0")}`, i % 20 ? "invoice.paid" : "customer.created"));
for (const id of ids) await reaches(id, "delivered");

const listed = (page) => rows(page).locator("code").allInnerTexts();
const shows = (page, want) => until(`the list to be ${want}`, async () => String(await listed(page)) === String(want));
const focusedText = (page) => page.evaluate(() => document.activeElement.closest("tbody tr")?.querySelector("code").textContent);

test("pages go back and forth, and survive a reload", async (t) => {
  const page = await open(t, "events");
  await row(page, "evt_10").waitFor();
  assert.equal(await rows(page).count(), 50);
  await page.getByRole("link", { name: "Older" }).click();
  await row(page, "evt_00").waitFor();
  await page.reload();
  await row(page, "evt_00").waitFor();
  assert.equal(await rows(page).count(), 10);
  await page.getByRole("link", { name: "Newer" }).click();
  await row(page, "evt_59").waitFor();
});

test("filters live in the URL, and follow Back", async (t) => {
  const page = await open(t, "events");
  const type = page.getByLabel("Type");
  await type.fill("Customer.*");
  await type.press("Enter");
  await shows(page, ["evt_40", "evt_20", "evt_00"]);
  assert.ok(await type.evaluate((field) => field === document.activeElement));
  await page.getByLabel("State", { exact: true }).selectOption("dead");
  await page.getByText("No event matches").waitFor();
  assert.match(page.url(), /#\/events\?state=dead&type=Customer\.\*$/);
  await page.goBack();
  await shows(page, ["evt_40", "evt_20", "evt_00"]);
  assert.equal(await page.getByLabel("State", { exact: true }).inputValue(), "");
  await page.goBack();
  await row(page, "evt_59").waitFor();
  assert.equal(await type.inputValue(), "");
});

test("each filter reaches the API, and a bad one is explained", async (t) => {
  // Read as UTC, this time would be hours away.
  const inKathmandu = new Date(Date.now() - 3_600_000).toLocaleString("sv", { timeZone: "Asia/Kathmandu" });
  const page = await open(t, "events", { timezoneId: "Asia/Kathmandu" });
  for (const [filter, want] of [
    [`id=evt_03, ${ids[4]}`, ["evt_04", "evt_03"]],
    ["entity=cus_evt_07&inbox=stripe&since=1h30m", ["evt_07"]],
    [`entity=cus_evt_08&since=${inKathmandu}`, ["evt_08"]],
    ["entity=cus_evt_09&delivered_since=2d", ["evt_09"]],
  ]) {
    await page.evaluate((filter) => (location.hash = `/events?${filter}`), filter);
    await shows(page, want);
  }
  for (const [filter, text] of [["until=1h", "No event matches"], ["since=yesterday", "must be an age such as"], ["tenant=nobody", "No event matches"]]) {
    await page.evaluate((filter) => (location.hash = `/events?${filter}`), filter);
    await page.getByText(text).waitFor();
  }
});

test("new events appear without disturbing what is being typed", async (t) => {
  const page = await open(t, "events");
  await row(page, "evt_59").waitFor();
  await page.getByLabel("Type").pressSequentially("half typ");
  await stripe("evt_live");
  await polled(row(page, "evt_live"));
  await page.keyboard.type("ed");
  assert.equal(await page.getByLabel("Type").inputValue(), "half typed");
});

test("rows hold still under a selection, and still show changes", async (t) => {
  await stage("answer", { status: 500 });
  const failing = await stripe("evt_failing");
  await reaches(failing, "pending", 1);
  await stage("answer", { status: 200 });
  const page = await open(t, "events");
  await page.getByLabel("Select evt_failing").check();
  await page.mouse.move(0, 0);
  await row(page, "evt_59").locator("code").selectText();
  const before = await listed(page);

  await stripe("evt_later");
  await stripe("evt_failing");
  await fetch(`${process.env.RELAY}replay?id=${failing}`, { method: "POST" });
  await polled(row(page, "evt_failing").getByText("Delivered"));
  await polled(button(page, "Show 1 new"));
  assert.deepEqual(await listed(page), before);
  assert.ok(await page.getByLabel("Select evt_failing").isChecked());
  assert.equal(await page.evaluate(() => String(getSelection())), "evt_59");
  await button(page, "Show 1 new").click();
  await row(page, "evt_later").waitFor();
});

test("a selection is replayed by keyboard alone", async (t) => {
  const page = await open(t);
  await page.getByRole("heading", { level: 1 }).waitFor();
  await page.keyboard.press("2");
  await rows(page).first().waitFor();
  await page.keyboard.press("/");
  await page.keyboard.type("evt_01 evt_02 evt_03\n");
  await shows(page, ["evt_03", "evt_02", "evt_01"]);
  while (!(await focusedText(page))) await page.keyboard.press("Tab");
  for (const key of "xjjxk") await page.keyboard.press(key);
  assert.equal(await focusedText(page), "evt_02");

  await page.keyboard.press("r");
  await button(page, "Replay 2 events").waitFor();
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.equal(await focusedText(page), "evt_02", "Enter cancels, and the focus comes back");
  await page.keyboard.press("r");
  await button(page, "Replay 2 events").waitFor();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.getByText("Queued 2 events.").waitFor();
  await reaches(ids[1], "delivered", 2);
  await reaches(ids[3], "delivered", 2);
  assert.equal((await api(`events/${ids[2]}`)).replays, 0);

  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Timeline" }).waitFor();
  assert.ok(page.url().endsWith(ids[2]));
});

test("a change by filter covers every page, and nothing that came after the count", async (t) => {
  const page = await open(t, "events?type=invoice.paid&state=delivered");
  const { events } = await api("events?type=invoice.paid&state=delivered&limit=1000");
  assert.ok(events.length > 50);
  await button(page, "Discard matching").click();
  await button(page, `Discard ${events.length} events`).waitFor();
  const late = await stripe("evt_after_the_count");
  await reaches(late, "delivered");
  await confirm(page, `Discard ${events.length} events`);
  const kept = (await api("events?limit=1000")).events.filter((event) => event.has_body);
  assert.deepEqual(kept.map((event) => event.event_id), ["evt_after_the_count", "evt_40", "evt_20", "evt_00"]);

  await button(page, "Replay matching").click();
  await page.getByText(`Left alone: ${events.length} events whose body has expired or been discarded.`).waitFor();
});

test("a replay by filter says that it leaves out erasure requests", async (t) => {
  const erasure = await send("shopify", { id: "erase-1", type: "customers/redact" });
  await reaches(erasure, "delivered");
  const page = await open(t, "events?inbox=shopify");
  await button(page, "Replay matching").click();
  await page.getByText("Nothing to replay").waitFor();
  await page.getByText("Left alone: 1 erasure request").waitFor();
});
