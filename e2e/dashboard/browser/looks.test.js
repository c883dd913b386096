// Every screen, in light, dark and phone size. Set SCREENSHOTS to a directory to keep pictures of them.

import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { api, button, open, reaches, rows, send, stage, stripe, until } from "./stage.js";

for (const type of ["customer.subscription.updated", "charge.succeeded"]) await reaches(await stripe(`evt_${type}`, type), "delivered");
await stage("answer", { status: 500, text: 'column "plan_tier" does not exist' });
const id = await stripe("evt_1SHbUBhxWtsmwVSSkvNAq46u");
await stripe("evt_1SHbUBhxWtsmwVSSkvNAq46u");
await reaches(id, "pending", 1);
await reaches(await send("shopify", { id: "b54557e4-bdd9-4b37-8a5f-bf7d70bcd043" }), "dead");
const long = await stripe(`evt_${"0123456789".repeat(15)}`, "long".repeat(40));
await send("github", { id: "72d3162e-cc78-11e3-81ab-4c9367dc0958" });
await stripe("evt_refused", "invoice.paid", { secret: "whsec_another" });
await until("the quarantine", async () => (await api("events?state=quarantined")).events.length);

const screens = {
  overview: ["", (page) => page.locator(".chart").waitFor()],
  events: ["events", (page) => rows(page).first().waitFor()],
  selection: ["events?inbox=stripe&until=0s", (page) => rows(page).nth(1).getByRole("checkbox").check()],
  confirmation: ["events?type=*.*", async (page) => {
    await button(page, "Discard matching").click();
    await page.locator("button.danger").waitFor();
  }],
  event: [`events/${id}`, (page) => page.locator("pre.code").waitFor()],
  long: [`events/${long}`, (page) => page.locator("pre.code").waitFor()],
  failures: ["failures", (page) => page.locator(".answer").first().waitFor()],
  quarantine: ["quarantine", (page) => rows(page).first().waitFor()],
  empty: ["events?tenant=nobody", (page) => page.getByText("No event matches").waitFor()],
};

const looks = {
  light: { colorScheme: "light" },
  dark: { colorScheme: "dark" },
  phone: { viewport: { width: 360, height: 740 }, hasTouch: true },
};

for (const [look, options] of Object.entries(looks)) {
  test(`${look}: each screen fits, and passes axe's checks of contrast, names and structure`, async (t) => {
    const page = await open(t, "", options);
    await page.evaluate(axe.source);
    for (const [screen, [hash, prepare]] of Object.entries(screens)) {
      await page.evaluate((hash) => new Promise((resolve) => {
        addEventListener("hashchange", resolve, { once: true });
        location.hash = `/${hash}${hash ? "" : "?"}`;
      }), hash);
      await prepare(page);
      if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${look}-${screen}.png`, fullPage: true });
      const faults = await page.evaluate(async () => {
        const { violations } = await axe.run({ preload: false, resultTypes: ["violations"] });
        const wide = [document.documentElement, ...document.querySelectorAll("nav, .card")].filter((box) => box.scrollWidth > box.clientWidth);
        return [...violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), ...wide.map((box) => `${box.nodeName} scrolls sideways`)];
      });
      assert.deepEqual(faults, [], screen);
      await page.keyboard.press("Escape");
    }
  });
}

test("the theme follows the system until one is chosen", async (t) => {
  const page = await open(t, "", { colorScheme: "dark" });
  const isDark = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)) < 128);
  assert.ok(await isDark());
  await button(page, "Use the light theme").click();
  await page.reload();
  await button(page, "Use the dark theme").waitFor();
  assert.ok(!(await isDark()));
});
