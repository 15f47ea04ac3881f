import { expect } from "@playwright/test";
import { test } from "./support/fixtures";
import { inspect } from "./support/inspect";

const PIPELINE = `
name: folded
steps:
  raw: {uses: read, with: {path: folded.csv, label: grade, id: id}}
  split: {uses: split, in: raw, with: {folds: 3, stratify: true}}
  train: {uses: gbdt, in: split, with: {num_iterations: 5}}
  final: {uses: refit, in: {model: train, data: split}}
  publish: {uses: register, in: final, with: {name: folded}}`;

function loans(): string {
  const row = (id: number): string => {
    const debt = Math.sin(id * id);
    return `c${id},${debt},${debt + Math.sin(id * 7) > 0.4 ? "bad" : "good"}\n`;
  };
  return `id,debt,grade\n${Array.from({ length: 600 }, (_, id) => row(id)).join("")}`;
}

test("a cross-validated step shows its folds, and a refitted model says whose figures it has", async ({
  page,
  server,
}) => {
  server.write("folded.csv", loans());
  const run = await server.run(PIPELINE);
  const { folds, fold_spread } = run.steps.train?.measured ?? {};

  await page.goto(`${server.url}/runs/${run.id}?step=train`);
  const table = page.getByRole("table", { name: "Folds" });
  await expect(table.getByRole("row")).toHaveCount(6);
  await expect(table.getByRole("row").nth(2)).toContainText(`${folds?.[1]?.metrics.auc?.toFixed(4)}`);
  await expect(table.getByRole("row").last()).toContainText(`${fold_spread?.auc?.toFixed(4)}`);
  await expect(page.getByText("rows judged 600 (out of fold)", { exact: true })).toBeVisible();
  const downloads = page.locator("section.section", { hasText: "Out-of-fold predictions" }).last();
  const address = await downloads.getByRole("link", { name: "CSV" }).getAttribute("href");
  const csv = await (await page.request.get(`${server.url}${address}`)).text();
  expect(csv.split("\n")[0]).toBe("row,id,fold,grade,prediction,probability");
  await inspect(page, "folds");

  for (const place of [`runs/${run.id}?step=final`, "models/folded"]) {
    await page.goto(`${server.url}/${place}`);
    await expect(page.getByText("These metrics are from before the model was refitted")).toBeVisible();
  }
});
