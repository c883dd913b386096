import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { button, confirm, open, polled, reaches, send, stage, stripe } from "./stage.js";

const shown = (page) => page.locator("pre.code").textContent();

let sent = 0;
const openBody = async (t, body, headers) => open(t, `events/${await send("github", { id: `body-${sent++}`, body, headers })}`);

test("the timeline tells the story, and follows it", async (t) => {
  await stage("answer", { status: 500, text: "deadlock detected" });
  const id = await stripe("evt_story");
  await reaches(id, "pending", 1);
  await stripe("evt_story");
  await stage("answer", { status: 200, text: "thanks" });

  const page = await open(t, "events/evt_story");
  await page.getByText(/What happens next: Attempt 2, in/).waitFor();
  await page.locator("pre.code .key").first().selectText();
  await page.keyboard.press("r");
  await confirm(page, "Retry 1 event");
  await polled(page.getByText("Attempt 2 succeeded"));
  await button(page, "Replay").click();
  await page.getByText("1 was already delivered or skipped.").waitFor();
  await confirm(page, "Replay 1 event");
  await polled(page.getByText("Attempt 3 succeeded"));
  assert.deepEqual(await page.locator(".timeline strong").allInnerTexts(),
    ["Received and stored", "Attempt 1 failed", "1 duplicate dropped", "Attempt 2 succeeded", "Queued again", "Attempt 3 succeeded"]);
  assert.deepEqual(await page.locator(".answer").allInnerTexts(), ["deadlock detected", "thanks", "thanks"]);
  assert.equal((await stage("arrivals"))[id], 3);

  await button(page, "Discard").click();
  await confirm(page, "Discard 1 event");
  await page.getByText("The body is gone", { exact: true }).waitFor();
  assert.equal(await page.locator("pre").count(), 0);
});

test("JSON is laid out with its numbers, escapes and keys as they came", async (t) => {
  const body = String.raw`{"z":820982911946154508,"1":[1.10,-0,1E400,{ }],"z":"\u00e9\/\"}\\"}`;
  const page = await openBody(t, body);
  assert.equal(await shown(page), String.raw`{
  "z": 820982911946154508,
  "1": [
    1.10,
    -0,
    1E400,
    {}
  ],
  "z": "\u00e9\/\"}\\"
}`);
  await button(page, "Raw").click();
  await page.clock.runFor(10_000);
  assert.equal(await shown(page), body);
});

test("a form is shown by field", async (t) => {
  const page = await openBody(t, `payload=${encodeURIComponent('{"a":"b c"}')}&x=1+2`, { "Content-Type": "application/x-www-form-urlencoded" });
  assert.equal(await shown(page), 'payload = {\n  "a": "b c"\n}\nx = 1 2\n');
});

test("broken JSON is shown as text, and what is not text as bytes", async (t) => {
  assert.equal(await shown(await openBody(t, '{"cut": "off')), '{"cut": "off');
  assert.match(await shown(await openBody(t, [0x1f, 0x8b, 0xff, 0x41])), /^00000000  1f 8b ff 41 +\.\.\.A\n$/);
});

test("a large body is shown in parts, and downloads whole", async (t) => {
  const body = `{"blob":"${"x".repeat(5 << 20)}"}`;
  const page = await openBody(t, body);
  const first = await shown(page);
  assert.ok(first.startsWith('{\n  "blob": "xxx') && first.length < 100_000);
  await button(page, "Show more").click();
  assert.equal((await shown(page)).length, 2 * first.length);
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download the body").click()]);
  assert.ok((await readFile(await download.path(), "utf8")) === body);
});

test("for random JSON, the layout is that of JSON.stringify, whatever the spacing", async (t) => {
  let seed = 1;
  const below = (n) => (seed = (seed * 48271) % 2147483647) % n;
  const some = (make) => Array.from({ length: below(4) }, make);
  const text = () => some(() => ['"', "\\", "{", "]", ",", ":", " ", "\n", "é", "😀"][below(10)]).join("");
  const value = (depth) => [
    text, () => below(2000) / 8 - 100, () => [null, true, false][below(3)],
    () => some(() => value(depth + 1)), () => Object.fromEntries(some(() => [text(), value(depth + 1)])),
  ][depth ? below(depth < 5 ? 5 : 3) : below(5)]();
  const values = Array.from({ length: 1000 }, () => value(0));
  const inputs = [...values.map((one) => JSON.stringify(one, null, ["", "\t", " \r"][below(3)])), "[".repeat(50_000) + "]".repeat(50_000)];

  const page = await open(t);
  const outputs = await page.evaluate(async (inputs) => {
    const { layOut } = await import(new URL("assets/json.js", location.href));
    return inputs.map((json) => Array.from(layOut(json), ([, piece]) => piece).join(""));
  }, inputs);
  assert.ok(outputs.pop().length < 100 * inputs.at(-1).length, "deep nesting grows no faster than its input");
  assert.deepEqual(outputs, values.map((one) => JSON.stringify(one, null, 2)));
});
