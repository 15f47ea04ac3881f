import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { button, runState, test } from "./support/fixtures";
import { shell } from "./support/server";

const NOOP = { steps: { only: { uses: "noop" } } };

test("signing in keeps the link, hides the token from scripts, and can be undone", async ({
  page,
  shared,
  provoked,
}) => {
  provoked.push(/status of 401/);
  const reply = await page.goto(`${shared.url}/executors`);
  expect(reply?.headers()["content-security-policy"]).toContain("default-src 'none'; script-src 'self'");
  await page.getByLabel("Token").fill("mr_wrong");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("unknown or has been revoked");

  await page.getByLabel("Token").fill(shared.token);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("table", { name: "Executors" })).toContainText("zone a");
  expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: "Strict" }]);
  expect(await page.evaluate(() => [document.cookie, localStorage.length, sessionStorage.length])).toEqual(["", 0, 0]);

  await button(page, "Sign out").click();
  await expect(page.getByLabel("Token")).toBeVisible();
  expect(await page.context().cookies()).toEqual([]);
});

test("a viewer is offered no action, and is signed out when the token is revoked", async ({
  page,
  shared,
  provoked,
}) => {
  provoked.push(/status of 401/);
  const { token } = await shared.call<{ token: string }>("POST", "/tokens", { name: "reader", role: "viewer" });
  const run = await shared.run(NOOP);
  await page.goto(`${shared.url}/runs/${run.id}#token=${token}`);
  await expect(runState(page)).toHaveText("succeeded");
  await expect(page.getByRole("button", { name: "Rerun" }).or(page.getByRole("link", { name: "New run" }))).toHaveCount(
    0,
  );
  await shared.call("DELETE", "/tokens/reader");
  await expect(page.getByLabel("Token")).toBeVisible();
});

test("the cookie does not let another origin change anything", async ({ page, server }) => {
  const submit = async (headers: Record<string, string>) =>
    (await page.request.post(`${server.url}/api/v1/runs`, { headers, data: { pipeline: NOOP } })).status();
  expect(await submit({ "Sec-Fetch-Site": "same-site" })).toBe(403);
  expect(await submit({ Origin: "http://127.0.0.1:1" })).toBe(403);
  expect(await submit({ Origin: "null" })).toBe(403);
  expect(await submit({ Origin: server.url })).toBe(201);
});

test("a server without tokens refuses other origins and other host names", async ({ own, page }) => {
  await own.start("--no-auth");
  const status = (Host: string) =>
    new Promise((resolve) =>
      get(`${own.url}/api/v1/runs`, { headers: { Host } }, (reply) => resolve(reply.resume().statusCode)),
    );
  expect([await status("localhost:80"), await status("[::1]"), await status("rebound.example")]).toEqual([
    200, 200, 403,
  ]);
  const foreign = await page.request.post(`${own.url}/api/v1/gc`, { headers: { "Sec-Fetch-Site": "cross-site" } });
  expect(foreign.status()).toBe(403);
  await page.goto(own.url);
  await expect(page.getByText("No runs yet")).toBeVisible();
});

test("millrace ui opens signed in, and retries a run of millrace run", async ({ own, page }) => {
  own.write("local.json", JSON.stringify({ name: "local", steps: { needy: shell(`test -e ${own.data}/ready`) } }));
  expect(() => own.command("run", "local.json")).toThrow();
  const [browser, opened] = [join(own.folder, "browser"), join(own.folder, "opened")];
  writeFileSync(browser, `#!/bin/sh\necho "$1" > ${opened}\n`);
  chmodSync(browser, 0o755);
  writeFileSync(opened, "");
  await own.launch(["ui", "--port", "0"], /#token=/, { BROWSER: browser });
  await expect.poll(() => readFileSync(opened, "utf8")).toContain("#token=");
  const address = new URL(readFileSync(opened, "utf8").trim());
  rmSync(opened);

  await page.goto(address.href);
  await page.getByRole("link", { name: /^local/ }).click();
  expect(page.url()).not.toContain("token");
  own.write("ready");
  await button(page, "Retry").click();
  await expect(runState(page)).toHaveText("succeeded");

  const again = await page.request.post(`${address.origin}/api/v1/session`, {
    data: { token: address.hash.split("=")[1] },
  });
  expect(again.status(), "what other users could read on a command line works only once").toBe(401);
});
