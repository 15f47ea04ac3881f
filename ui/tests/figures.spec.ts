import { expect, type Locator, type Page } from "@playwright/test";
import type { Run } from "../src/api/types";
import { test } from "./support/fixtures";
import { inspect } from "./support/inspect";

const PIPELINE = `
name: loans
params: {drop: [], seed: 1, leaf: 20}
steps:
  raw: {uses: read, with: {path: loans.csv, label: grade, id: id, drop: $drop}}
  split: {uses: split, in: raw, with: {fraction: 0.5, seed: $seed}}
  train: {uses: gbdt, in: split, with: {positive: bad, num_iterations: 10, min_data_in_leaf: $leaf}}
  report: {uses: evaluate, in: {model: train, data: split}, with: {threshold: 0.3}}
  gate: {uses: gate, in: report, with: {baseline: loans@production, max_drop: {pr_auc: 0.05}}}
  publish: {uses: register, in: gate, with: {name: loans, alias: production}}`;

function loans(): string {
  const row = (id: number): string => {
    const [debt, age] = [Math.sin(id * id), Math.cos(id * id * 3)];
    return `${id + 5000},${debt},${age},${debt + 0.3 * Math.sin(id * 7) > 0.6 ? "bad" : "good"}\n`;
  };
  return `id,debt,age,grade\n${Array.from({ length: 1000 }, (_, id) => row(id)).join("")}`;
}

function tile(page: Page, metric: string): Locator {
  return page
    .locator(".tiles > div", { has: page.getByText(metric, { exact: true }) })
    .locator("dd")
    .first();
}

async function expectBasis(page: Page, rows: number | undefined): Promise<void> {
  for (const fact of [`rows judged ${rows} (validation)`, "left out 0", "positive class bad", "threshold 0.3"])
    await expect(page.getByText(fact, { exact: true }).first()).toBeVisible();
}

test("a run shows its own model's figures and what they rest on, with the baseline's beside them", async ({
  page,
  server,
}) => {
  server.write("loans.csv", loans());
  const first = await server.run(PIPELINE);
  const worse = await server.run(PIPELINE, { leaf: 220, seed: 2 });
  expect([first.state, worse.state]).toEqual(["succeeded", "rejected"]);
  const auc = (run: Run): string => run.steps.report?.metrics.auc?.toFixed(4) ?? "";
  const { own, theirs, rows, left_out } = worse.steps["gate.baseline-report"]?.comparison ?? {};

  const against = page.getByRole("table", { name: /Against the baseline, loans@1/ });
  const expectComparison = async (): Promise<void> => {
    await expect(against.getByRole("columnheader")).toHaveText([
      "Metric",
      "This run",
      "loans@1",
      "Difference",
      "95% interval",
      "Verdict",
    ]);
    await expect(against.getByRole("row", { name: /^logloss/ })).toContainText(/\+[\d.]+ to \+[\d.]+worse/);
    await expect(against.getByRole("row", { name: /^auc/ })).toContainText(
      `${own?.auc?.toFixed(4)}${theirs?.auc?.toFixed(4)}−`,
    );
    await expect(page.getByText(`the ${rows} rows that neither has seen; ${left_out} left out`)).toBeVisible();
  };
  await page.goto(`${server.url}/runs/${worse.id}`);
  await expect(tile(page, "auc")).toHaveText(auc(worse));
  await expectBasis(page, worse.steps.report?.measured?.rows);
  await expectComparison();
  await inspect(page, "rejected");

  for (const step of ["gate", "gate.baseline-report"]) {
    await page.goto(`${server.url}/runs/${worse.id}?step=${step}`);
    await expectComparison();
  }
  await expect(page.locator("section.section", { has: tile(page, "auc") })).toContainText("The baseline alone");
  await inspect(page, "baseline");

  for (const address of [`runs/${first.id}?step=report`, "models/loans"]) {
    await page.goto(`${server.url}/${address}`);
    await expect(tile(page, "auc")).toHaveText(auc(first));
    await expectBasis(page, first.steps.report?.measured?.rows);
  }
  await inspect(page, "model-figures");

  await page.goto(`${server.url}/compare?a=${first.id}&b=${worse.id}`);
  const compared = page.getByRole("table", { name: "Metrics" });
  await expect(compared.getByRole("row", { name: /report · threshold/ })).toContainText("0.30.3same");
  await expect(compared).not.toContainText("baseline");

  const narrower = await server.run(PIPELINE, { drop: ["debt"] });
  await page.goto(`${server.url}/runs/${narrower.id}`);
  await expect(page.getByText("The two could not be compared: the table has no column `debt`")).toBeVisible();

  const both = await server.run(
    `${PIPELINE.split("\n  gate:")[0]}
  old: {uses: load_model, with: {ref: loans@1}, after: [raw]}
  old_report: {uses: evaluate, in: {model: old, data: split}, after: [report]}`,
    { leaf: 30 },
  );
  await page.goto(`${server.url}/runs/${both.id}`);
  await expect(page.getByRole("heading", { name: "Metrics of report" })).toBeVisible();
});

test("metrics come with intervals, slices and how their threshold was chosen, in a run and in the registry", async ({
  page,
  server,
}) => {
  server.write("loans.csv", loans());
  const pipeline = PIPELINE.replaceAll(/loans(?!\.csv)/g, "sliced").replace(
    "{threshold: 0.3}",
    "{threshold: {maximize: f1}, slices: [age]}",
  );
  await server.run(pipeline, { leaf: 220 });
  const run = await server.run(pipeline);
  const { intervals, slices = [], threshold_chosen } = run.steps.report?.measured ?? {};
  expect(slices).toHaveLength(5);

  for (const address of [`runs/${run.id}?step=report`, "models/sliced"]) {
    await page.goto(`${server.url}/${address}`);
    await expect(page.locator(".tiles > div", { hasText: "logloss" })).toContainText(
      `${intervals?.logloss?.[0]?.toFixed(4)} to ${intervals?.logloss?.[1]?.toFixed(4)}`,
    );
    await expect(page.getByText(`The threshold was chosen ${threshold_chosen}.`)).toBeVisible();
    await expect(page.getByRole("table", { name: "Metrics by age" }).locator("tbody td:first-child")).toHaveText(
      slices.map(({ value }) => value ?? "null"),
    );
  }
  const against = page.getByRole("table", { name: /Against the baseline, sliced@1/ });
  await expect(against.getByRole("row", { name: /^logloss/ })).toContainText("better");
  await inspect(page, "slices");

  await page.goto(`${server.url}/runs/${run.id}?step=report`);
  await expect(page.getByRole("img", { name: "Calibration" })).toContainText("95% low");
});
