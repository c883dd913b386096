import assert from "node:assert/strict";
import { test } from "node:test";
import { ADMIN, RELAY, SITE, STAGE, api, button, confirm, open, reaches, row, send, stage, stripe, until } from "./stage.js";

// Caddy lets a browser onto the admin endpoint only under a name that is not localhost's.
const mounts = { "a site": SITE, "the relay": RELAY, "the admin endpoint": ADMIN.replace("127.0.0.1", "caddy.test") };

const markup = `"'></pre><img src=x onerror=alert(1) class=injected><script class=injected>alert(2)</script>{env.HOME}`;
const isPaused = async () => (await api("status")).inboxes.some((inbox) => inbox.paused);

await stage("answer", { status: 500, text: markup });
const id = await send("stripe", {
  body: JSON.stringify({ id: `evt_${markup}`, object: "event", type: markup, account: "javascript:alert(3)", data: { object: { id: markup, customer: markup } } }),
  headers: { "X-Note": markup },
});
await reaches(id, "pending", 1);
await stripe(markup, markup, { secret: "whsec_another" });
await until("the quarantine", async () => (await api("events?state=quarantined")).events.length);

for (const [name, at] of Object.entries(mounts)) {
  test(`on ${name}, a sender's and the app's text stay text`, async (t) => {
    const page = await open(t, "", { at });
    const staysText = async (locator, text = markup) => {
      assert.ok((await locator.textContent()).includes(text));
      assert.equal(await page.locator(".injected, img, a:not([href^='#/'])").count(), 0);
    };
    await page.getByRole("link", { name: "See the failures" }).click();
    await staysText(page.locator(".group .answer"));
    await page.getByRole("link", { name: "List them" }).click();
    await staysText(row(page, "Retrying").getByRole("link"));
    await row(page, "Retrying").getByRole("link").click();
    await staysText(page.locator(".heading h1"));
    await staysText(page.locator(".timeline .answer"));
    await staysText(page.locator("pre.code"), JSON.stringify(markup));
    await staysText(page.locator("dt:text-is('X-Note') + dd"));
    await page.locator("dt:text-is('Entity') + dd a").click();
    await button(page, "Discard matching").click();
    await button(page, "Discard 1 event").waitFor();
    await staysText(page.getByRole("dialog"));
    await page.keyboard.press("Escape");
    await page.getByRole("link", { name: /^Quarantine/ }).click();
    await row(page, "Wrong secret").getByRole("link").click();
    await staysText(page.locator("pre.code"), JSON.stringify(markup));
  });

  test(`on ${name}, the page can make a change and another origin cannot`, async (t) => {
    const page = await open(t, "", { at });
    await button(page, "Pause stripe").click();
    await confirm(page, "Pause stripe");
    await until("the pause", isPaused);

    // The same browser, still signed in, visits a page on another port.
    const other = await page.context().newPage();
    const resume = `${at}inboxes/stripe/resume`;
    await other.goto(STAGE);
    await other.evaluate((url) => fetch(url, { method: "POST", mode: "no-cors", credentials: "include" }).catch(() => {}), resume);
    const read = await other.evaluate((url) => fetch(url, { credentials: "include" }).then((r) => r.text(), () => "refused"), `${at}events`);
    assert.equal(read, "refused");
    await other.evaluate((src) => new Promise((onload) => document.body.append(Object.assign(document.createElement("iframe"), { src, onload }))), at);
    assert.equal(await other.frames()[1].locator("#bar").count(), 0, "it cannot be framed");
    const [posted] = await Promise.all([
      other.waitForResponse((response) => response.request().isNavigationRequest() && response.status() !== 401),
      other.evaluate((action) => document.body.appendChild(Object.assign(document.createElement("form"), { action, method: "post" })).submit(), resume),
    ]);
    assert.equal(posted.status(), 403);
    assert.ok(await isPaused());

    await page.bringToFront();
    await button(page, "Resume stripe").click();
    await confirm(page, "Resume stripe");
    await until("the resume", async () => !(await isPaused()));
  });
}

test("the browser refuses markup even if the page's code were to try it", async (t) => {
  const page = await (await open(t)).context().newPage();
  await page.goto(SITE);
  await assert.rejects(page.evaluate(() => (document.body.innerHTML = "<b>")), /TrustedHTML/);
});

test("Caddy refuses an address typed for the admin endpoint on localhost, which is why there is a relay", async (t) => {
  const page = await (await open(t)).context().newPage();
  assert.equal((await page.goto(ADMIN)).status(), 403);
});
