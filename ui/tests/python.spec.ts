// What Python has done to a run and its models, and which models come from elsewhere.

import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { button, runState, test } from "./support/fixtures";
import { inspect } from "./support/inspect";

const PIPELINE = `steps:
  raw: {uses: read, with: {path: spend.csv, label: churned}}
  doubled: {uses: python, in: raw, with: {function: "features.py:double"}}
  broken: {uses: python, in: raw, with: {function: "features.py:divide"}}
  split: {uses: split, in: doubled, with: {every: 4}}
  train: {uses: estimator, in: split, with: {class: sklearn.dummy.DummyClassifier}}
  ship: {uses: register, in: train, with: {name: pickled}}
  old: {uses: read_model, with: {path: booster.txt}}
`;

const FEATURES = `def double(rows):
    return rows.assign(twice=rows.spend * 2)


def divide(rows):
    return 1 / 0
`;

const BOOSTER = `tree
version=v4
num_tree_per_iteration=1
objective=binary sigmoid:1
feature_names=spend
feature_infos=none

Tree=0
num_leaves=1
leaf_value=0.5

end of trees
`;

test("a function, its traceback and each model's kind are shown", async ({ page, server }) => {
  const rows = Array.from({ length: 200 }, (_, row) => `${row},${row % 3 === 0}\n`);
  const files = {
    "p.yaml": PIPELINE,
    "features.py": FEATURES,
    "booster.txt": BOOSTER,
    "spend.csv": `spend,churned\n${rows.join("")}`,
  };
  await page.goto(`${server.url}/submit`);
  await page
    .getByLabel("Open files")
    .setInputFiles(Object.entries(files).map(([name, text]) => ({ name, mimeType: "", buffer: Buffer.from(text) })));
  await expect(page.getByText("uploaded features.py")).toBeVisible();
  await button(page, "Run").click();
  await expect(runState(page)).toHaveText("failed", { timeout: 120_000 });
  const run = page.url().split("?")[0];

  await page.goto(`${run}?step=broken`);
  await expect(page.getByText("features.py:divide", { exact: true })).toBeVisible();
  await expect(page.getByRole("group", { name: "Traceback" })).toContainText("return 1 / 0");

  await page.goto(`${run}?step=old`);
  await expect(page.getByText("imported from LightGBM (binary)")).toBeVisible();
  await expect(page.getByText("Runs code")).toHaveCount(0);

  await page.goto(`${server.url}/models/pickled`);
  await expect(page.getByText("estimator sklearn.dummy.DummyClassifier")).toBeVisible();
  await expect(page.getByText("Runs code")).toBeVisible();
  await expect(page.getByText(/^scikit-learn \d/)).toBeVisible();
  await expect(page.getByText("features.py:double made twice")).toBeVisible();
  await inspect(page, "estimator");
  const [saved] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "MLflow model" }).click(),
  ]);
  expect(saved.suggestedFilename()).toBe("pickled-1.mlflow.zip");
  expect(readFileSync(await saved.path(), "latin1")).toContain("MLmodel");
});
