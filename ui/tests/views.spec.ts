import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type Page } from "@playwright/test";
import { button, node, runState, stepTab, test } from "./support/fixtures";
import { inspect } from "./support/inspect";
import { REPOSITORY, shell, type Server } from "./support/server";

async function visit(page: Page, address: string, name: string, shows: string): Promise<void> {
  await page.goto(address);
  await expect(page.locator("main")).toContainText(shows);
  await inspect(page, name);
}

/** A model's recipe keeps its plugins in the store. */
function storedPlugin(server: Server): Buffer {
  const entries = readdirSync(join(server.folder, "home/store/objects"), { recursive: true, withFileTypes: true });
  const objects = entries
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name)));
  const plugin = objects.find((bytes) => bytes.subarray(0, 4).toString() === "\0asm");
  if (!plugin) throw new Error("the store holds no plugin");
  return plugin;
}

test("the first-use screen runs the example, whose results and flame graph can be explored", async ({ page, own }) => {
  await own.start();
  await visit(page, own.url, "sign-in", "Sign in");
  await visit(page, `${own.url}/runs#token=${own.token}`, "first-use", "No runs yet");
  await button(page, "Run the example").click();
  await expect(runState(page)).toHaveText("succeeded", { timeout: 120_000 });
  const run = page.url();
  await inspect(page, "run");
  await visit(page, `${run}?step=train`, "trainer", "Feature importances");
  await visit(page, `${run}?step=report`, "evaluation", "Confusion matrix");
  await expect(page.getByRole("img", { name: "ROC curve" })).toBeVisible();
  await visit(page, `${run}?step=split&tab=table`, "table", "no nulls");
  await visit(page, `${run}?view=logs`, "logs", "round");
  await visit(page, `${run}?view=timeline`, "timeline", "8 attempts");
  await visit(page, `${run}?view=source`, "source", "as it was submitted");

  await page.goto(`${run}?view=profile`);
  const flame = page.getByRole("group", { name: "Flame graph" });
  const train = flame.getByRole("button", { name: /^train:/ });
  const share = async () => ((await train.boundingBox())?.width ?? 0) / ((await flame.boundingBox())?.width ?? 1);
  await train.waitFor();
  await inspect(page, "profile");
  expect(await share()).toBeLessThan(0.99);
  await train.click();
  await expect.poll(share).toBeCloseTo(1);
  await page.getByLabel("Search frames").fill("train");
  await expect(page.getByText("100.0% of the time shown matches")).toBeVisible();
  await train.press("Escape");
  await expect.poll(share).toBeLessThan(0.99);

  await visit(page, `${own.url}/submit?example=1`, "submit", "Ready to run: 8 steps");
  await page.getByLabel("num_leaves").fill("1");
  await expect(page.getByText("1 problem", { exact: true })).toBeVisible();
  await inspect(page, "problems");

  await page.goto(`${own.url}/plugins`);
  await page
    .getByLabel("Push a plugin")
    .setInputFiles({ name: "p.wasm", mimeType: "application/wasm", buffer: storedPlugin(own) });
  await expect(page.getByText(/uses: \w+@/)).toBeVisible();
  await inspect(page, "plugins");
});

test("a sweep is ranked, two runs are compared, and a model is promoted", async ({ page, server }) => {
  copyFileSync(join(REPOSITORY, "examples/flights/flights.csv.gz"), join(server.data, "flights.csv.gz"));
  const pipeline = `
name: release
params: {rounds: 3}
steps:
  raw: {uses: read, with: {path: flights.csv.gz, label: late, drop: [date, conditions, tailnum]}}
  split: {uses: split, in: raw, with: {fraction: 0.2}}
  train: {uses: gbdt, in: split, with: {objective: binary, num_iterations: $rounds}, sweep: {num_leaves: [2, 31], learning_rate: [0.05, 0.2]}}
  best: {uses: pick_best, in: train, with: {maximize: auc}}
  publish: {uses: register, in: best, with: {name: late, alias: production}}`;
  const [first, second] = [await server.run(pipeline), await server.run(pipeline, { rounds: 6 })];
  await visit(page, `${server.url}/runs/${second.id}?step=train`, "leaderboard", "4/4 done");
  await expect(page.getByText("threshold 0.5")).toBeVisible();
  await expect(
    page.getByRole("table", { name: "Tasks" }).getByRole("row").nth(1).getByRole("img", { name: "chosen" }),
  ).toBeVisible();
  await page.getByRole("link", { name: "#2" }).click();
  await expect(page.getByText("Feature importances")).toBeVisible();
  await visit(page, `${server.url}/compare?a=${first.id}&b=${second.id}`, "compare", "best · auc");

  await visit(page, `${server.url}/models`, "models", "production → 2");
  await visit(page, `${server.url}/models/late?version=1`, "model", "Lineage of version 1");
  await button(page, "Promote…").click();
  await inspect(page, "promote");
  await button(page, "Promote").click();
  await expect(page.getByRole("row", { name: /Version 1/ })).toContainText("production");
  expect(await server.call("GET", "/models/late@production")).toMatchObject({ version: 1 });
});

test("a stalled step shows where it was stuck, and a waiting one why it waits", async ({ page, server }) => {
  const run = await server.submit({
    name: "troubled",
    steps: {
      start: { uses: "noop" },
      stuck: shell("echo fetching; sleep 600", { after: ["start"], stall_timeout: "1s" }),
      gpu: { uses: "noop", after: ["start"], with: { on: "gpu" }, resources: { gpu: 1 } },
      busy: shell(server.until("never"), { after: ["start"] }),
    },
  });
  await visit(page, `${server.url}/runs/${run.id}?step=stuck`, "failure", "Where it was stuck");
  await expect(page.getByRole("group", { name: "Where it was stuck" })).toContainText("sleep 600");
  await expect(node(page, "gpu").locator(".node-detail")).toContainText("gpu");
  await stepTab(page, "Attempts").click();
  await inspect(page, "attempts");
  await visit(page, `${server.url}/executors`, "executors", "busy");
  await visit(page, `${server.url}/runs`, "runs", "troubled");
  await server.call("POST", `/runs/${run.id}/cancel`);
});

test("a schedule is saved, paused and started by hand", async ({ page, server, provoked }) => {
  await page.goto(`${server.url}/submit`);
  await page
    .getByLabel("Pipeline file")
    .fill(
      `name: nightly\nschedule: {cron: "0 3 1 1 *", timezone: Europe/Paris}\nparams: {day: today}\nsteps:\n  only: {uses: noop, with: {day: $day}}\n`,
    );
  await button(page, "Save as a pipeline").click();
  await expect(page.getByText("Next runs")).toBeVisible();
  await inspect(page, "pipeline");
  await button(page, "Pause").click();
  await expect(button(page, "Resume")).toBeVisible();
  await button(page, "Run now…").click();
  await button(page, "Run").click();
  await expect(runState(page)).toHaveText("succeeded");
  await visit(page, `${server.url}/pipelines`, "pipelines", "paused");

  provoked.push(/status of 404/);
  await visit(page, `${server.url}/runs/nonesuch`, "missing", "there is no run `nonesuch`");
});
