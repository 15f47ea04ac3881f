import { expect } from "@playwright/test";
import { test } from "./support/fixtures";
import { inspect } from "./support/inspect";

const PIPELINE = `
name: blended
steps:
  raw: {uses: read, with: {path: blended.csv, label: grade}}
  split: {uses: split, in: raw, with: {fraction: 0.2}}
  train: {uses: auto, in: split, with: {effort: quick}}`;

function loans(): string {
  const row = (id: number): string => {
    const debt = Math.sin(id * id);
    const isBad = debt + Math.sin(id * 7) > 0.4;
    return `${debt},r${id % 5},${isBad ? "yes" : "no"},${isBad ? "bad" : "good"}\n`;
  };
  return `debt,<b>region,written_off,grade\n${Array.from({ length: 600 }, (_, id) => row(id)).join("")}`;
}

test("auto says what it chose, names a leak and shows its blend", async ({ page, server }) => {
  server.write("blended.csv", loans());
  const run = await server.run(PIPELINE);

  await page.goto(`${server.url}/runs/${run.id}?step=train`);
  await expect(page.getByText("Read as categories: `<b>region`.")).toBeVisible();
  await expect(page.getByText("column `written_off` gives the label away, so it was left out")).toBeVisible();
  const rows = page.getByRole("table", { name: "The blend" }).getByRole("row");
  await expect(rows).toHaveCount(5);
  await expect(rows.last()).toContainText("100");
  await expect(page.locator("ol.ranked li").first()).toContainText("debt");
  await inspect(page, "blend");
});
