import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { button, node, runState, stepTab, test } from "./support/fixtures";
import { shell } from "./support/server";

const MARKUP = `<img src=x onerror=alert(1)><b>bold</b>`;

test("a pipeline is mended in the editor and run on uploaded data, whose markup stays text", async ({
  page,
  server,
}) => {
  await page.goto(`${server.url}/submit`);
  const editor = page.getByLabel("Pipeline file");
  const problems = page.getByRole("region", { name: "Problems" });
  await editor.fill(`steps:\n  "${MARKUP}": {uses: noop}\n`);
  await expect(problems).toContainText(`\`${MARKUP}\` cannot be a step's name`);
  await expect(page.locator("main img, main b")).toHaveCount(0);

  const source = `name: mine\nparams: {data: data.csv, every: 2}\nsteps:\n  raw: {uses: read, with: {path: $data}}\n  split: {uses: split, in: rav, with: {every: $every}}\n`;
  await page
    .getByLabel("Open files")
    .setInputFiles({ name: "p.yaml", mimeType: "text/yaml", buffer: Buffer.from(source) });
  await expect(problems).toContainText("did you mean `raw`");
  await problems.getByRole("button", { name: /rav/ }).click();
  await page.keyboard.type("raw");
  const table = `id,${MARKUP}\n9007199254740993,${MARKUP}\n2,\n3,c\n`;
  await page
    .getByLabel("Upload data.csv")
    .setInputFiles({ name: "mine.csv", mimeType: "text/csv", buffer: Buffer.from(table) });
  await expect(page.getByLabel("data", { exact: true })).toHaveValue("mine.csv");
  await page.getByLabel("every").fill("3");
  await expect(problems).toContainText("Ready to run: 2 steps");
  await expect(node(page, "split")).toBeVisible();
  await button(page, "Run").click();

  await expect(runState(page)).toHaveText("succeeded");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("mine");
  await node(page, "split").click();
  await stepTab(page, "Table").click();
  await expect(page.getByText("3 rows (2 train, 1 valid, 0 test)")).toBeVisible();
  await expect(page.getByRole("cell", { name: MARKUP })).toBeVisible();
  await expect(page.getByRole("cell", { name: "9007199254740993" })).toBeVisible();
  await expect(page.getByRole("columnheader", { name: MARKUP })).toContainText("1 null");
  await expect(page.locator("main img, main b")).toHaveCount(0);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "CSV" }).click(),
  ]);
  expect(download.suggestedFilename()).toBe("split.csv");
  expect(readFileSync(await download.path(), "utf8")).toContain("3,c,train");
});

test("an uploaded file never takes the place of another, or joins it", async ({ page, server }) => {
  await page.goto(`${server.url}/submit`);
  const file = (name: string, text: string) => ({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
  const one = file("p.yaml", "steps: {raw: {uses: read, with: {path: train.csv}}}");
  await page.getByLabel("Open files").setInputFiles([one, file("train.csv", "x\n1\n"), file("test.csv", "x\n2\n")]);
  await expect(page.getByText("uploaded, but not used")).toBeVisible();
  await expect(page.getByLabel("Use test.csv for")).toBeVisible();

  const two = `params: {a: a.csv, b: b.csv}\nsteps:\n  a: {uses: read, with: {path: $a}}\n  b: {uses: read, with: {path: $b}}`;
  await page.getByLabel("Open files").setInputFiles(file("p.yaml", two));
  await page.getByLabel("Upload a.csv").setInputFiles(file("part.csv", "x\n1\n"));
  await expect(page.getByLabel("Upload part.csv")).toBeAttached();
  await page.getByLabel("Upload b.csv").setInputFiles(file("part.csv", "x\n1\n2\n"));
  await expect(page.getByRole("region", { name: "Problems" })).toContainText("Ready to run: 2 steps");
  await expect(page.getByLabel("b", { exact: true })).toHaveValue("b.csv");
});

test("steps and logs change without a reload, and markup in them stays text", async ({ page, server }) => {
  const run = await server.submit({
    steps: {
      first: shell(`echo '${MARKUP}'; ${server.until("speak")}; echo second line; ${server.until("finish")}`),
      second: { uses: "noop", after: ["first"] },
    },
  });
  // The server refuses markup as a step's name, so the page is given one here.
  await page.route(`**/api/v1/runs/${run.id}`, async (route) => {
    const body = await (await route.fetch()).text();
    await route.fulfill({ contentType: "application/json", body: body.replaceAll('"second"', `"${MARKUP}"`) });
  });
  await page.goto(`${server.url}/runs/${run.id}?step=first&tab=logs`);
  await expect(page.getByRole("log")).toContainText(MARKUP);
  await expect(node(page, "first")).toHaveAttribute("data-state", "running");
  await expect(node(page, MARKUP)).toContainText(`${MARKUP}waiting`);
  await expect(page.locator("main img, main b")).toHaveCount(0);

  server.write("speak");
  await expect(page.getByRole("log")).toContainText("second line");
  server.write("finish");
  await expect(node(page, MARKUP)).toHaveAttribute("data-state", "succeeded");
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

test("a long log opens at its end, and can be scrolled, searched and opened at a match", async ({ page, server }) => {
  const run = await server.run({ steps: { talk: shell("seq -f 'line %.0f.' 5000") } });
  await page.goto(`${server.url}/runs/${run.id}?view=logs`);
  const log = page.getByRole("log");
  await expect(log.getByText("line 5000.")).toBeInViewport();
  await log.evaluate((element) => element.scrollTo(0, 0));
  await expect(page.getByText(/Lines 3,\d+ to/)).toBeVisible();
  await expect(log.getByText("line 4002.")).toBeInViewport();

  await page.getByLabel("Search the log").fill("LINE 1234.");
  await expect(log.locator("mark")).toHaveText("line 1234.");
  await log.getByRole("button").click();
  await expect(log.getByText("line 1233.")).toBeInViewport();
  await button(page, "Go to the start").click();
  await expect(log.getByText("line 1.", { exact: true })).toBeInViewport();
});

test("a failure is shown, retried, and rerun with another parameter", async ({ page, server }) => {
  const run = await server.run({
    params: { word: "one" },
    steps: { flaky: shell(`echo disk is full; test -e ${server.data}/mended # \${word}`) },
  });
  await page.goto(`${server.url}/runs/${run.id}`);
  await page.getByRole("alert").getByRole("link", { name: "flaky" }).click();
  await expect(page.getByRole("group", { name: "Last lines of its log" })).toContainText("disk is full");
  server.write("mended");
  await button(page, "Retry").click();
  await expect(runState(page)).toHaveText("succeeded");
  await stepTab(page, "Attempts").click();
  await expect(page.getByRole("table", { name: "Attempts" }).locator(".state")).toHaveText(["failed", "succeeded"]);

  await button(page, "Rerun…").click();
  await expect(page.getByLabel("Start from", { exact: true })).toHaveValue("flaky");
  await page.getByLabel("word").fill("1.10");
  await button(page, "Start a new run").click();
  await page.getByRole("link", { name: "Compare the two" }).click();
  await expect(page.getByRole("table", { name: "Parameters" }).getByRole("cell")).toHaveText([
    "word",
    "one",
    "1.10",
    "changed",
  ]);
});

test("a run is found, inspected and cancelled from the keyboard", async ({ page, server }) => {
  await server.submit({
    name: "endless",
    steps: { wait: shell(server.until("never")), then: { uses: "noop", after: ["wait"] } },
  });
  await page.goto(`${server.url}/models`);
  await page.getByRole("heading", { name: "Models" }).waitFor();
  await page.keyboard.type("gr");
  await page.getByRole("table", { name: "Runs" }).waitFor();
  await page.keyboard.type("/endl");
  await expect(page.getByRole("row")).toHaveCount(2);
  await page.getByRole("link", { name: /endless/ }).press("Enter");
  await node(page, "then").press("ArrowUp");
  await expect(node(page, "wait")).toBeFocused();
  await page.keyboard.press("Enter");
  await button(page, "Show where it is now").press("Enter");
  await expect(page.getByRole("group", { name: "Stacks" })).toContainText("never");
  await button(page, "Cancel").press("Enter");
  await button(page, "Cancel the run").press("Enter");
  await expect(runState(page)).toHaveText("cancelled");
});

test("the page says when the server is gone, and catches up when it is back", async ({ page, own, provoked }) => {
  provoked.push(/net::ERR_(CONNECTION_|EMPTY_RESPONSE)/);
  await own.start("--lease", "1s");
  const run = await own.submit({ steps: { wait: shell(`echo before; ${own.until("go")}; echo after`) } });
  await page.goto(`${own.url}/runs/${run.id}?view=logs#token=${own.token}`);
  await expect(page.getByRole("log")).toContainText("before");
  await own.stop();
  await expect(page.getByRole("alert")).toContainText("Reconnecting");
  await expect(page.getByRole("log")).toContainText("before");

  own.write("go");
  await own.start("--lease", "1s");
  await expect(runState(page)).toHaveText("succeeded");
  await expect(page.getByRole("log")).toContainText("after");
  await expect(page.getByRole("alert")).toHaveCount(0);
});
