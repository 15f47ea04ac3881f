import { expect } from "@playwright/test";
import { stepTab, test } from "./support/fixtures";
import { inspect } from "./support/inspect";

test("a search shows its best trial, and a choice its steps and means", async ({ page, server }) => {
  const rows = Array.from({ length: 600 }, (_, row) => `${row},${row % 7},${row % 11},${(row % 7) + (row % 5)}\n`);
  server.write("searched.csv", `n,a,b,y\n${rows.join("")}`);
  const run = await server.run(`
name: searched
steps:
  raw: {uses: read, with: {path: searched.csv, label: y}}
  split: {uses: split, in: raw, with: {fraction: 0.3}, sweep: {seed: [1, 2]}}
  trees:
    uses: gbdt
    in: split
    with: {num_iterations: 5}
    sweep: {learning_rate: {log: [0.01, 0.5]}}
    search: {trials: 10, minimize: rmse}
  line: {uses: linear, in: split}
  best: {uses: pick_best, in: [trees, line]}`);
  const best = run.steps.trees?.search?.best;

  await page.goto(`${server.url}/runs/${run.id}?step=trees`);
  await expect(page.getByRole("img", { name: "rmse by trial" })).toBeVisible();
  await expect(page.getByRole("link", { name: `, by #${best?.item}` })).toBeVisible();
  await inspect(page, "search");
  await stepTab(page, "Leaderboard").click();
  await expect(page.getByRole("table", { name: "Tasks" })).toContainText("learning_rate");

  await page.goto(`${server.url}/runs/${run.id}?step=best`);
  await expect(page.getByText("22 trials, by the mean rmse of 2 seeds")).toBeVisible();
  const choice = page.getByRole("table", { name: "Trials" });
  await expect(choice.getByRole("columnheader", { name: "Step" })).toBeVisible();
  await expect(choice.getByRole("columnheader", { name: "Spread" })).toBeVisible();
  await inspect(page, "choice");
});
