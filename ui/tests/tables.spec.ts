import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { button, stepTab, test } from "./support/fixtures";
import { inspect } from "./support/inspect";
import type { Server } from "./support/server";

const MARKUP = "<img src=x onerror=alert(1)>";
const CITIES = ["Oslo", "Oslo", "Oslo", "Lima", "Lima", MARKUP];

/** Writes 1,200 orders, and gives the step that reads them. */
function orders(server: Server): object {
  const rows = Array.from({ length: 1200 }, (_, index) => ({
    id: index,
    day: new Date(Date.UTC(2026, 0, 1 + (index % 90))).toISOString().slice(0, 10),
    price: index % 100 === 0 ? null : 0.5 + (index % 37) * (index % 11),
    city: CITIES[index % 6],
    paid: index % 4 > 0,
    tags: ["new", "gift", "bulk"].slice(0, index % 4),
  }));
  server.write("orders.jsonl", rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
  return { uses: "read", with: { path: "orders.jsonl" } };
}

test("each column of a table shows its distribution", async ({ page, server }) => {
  const run = await server.run({ steps: { orders: orders(server) } });
  await page.goto(`${server.url}/runs/${run.id}?step=orders&tab=table`);
  await expect(page.getByRole("img", { name: "Histogram of 0 to 1199, with a mean of 599.5" })).toBeVisible();
  await expect(page.getByRole("columnheader", { name: "city" })).toContainText("3 distinct");
  await inspect(page, "sketches");

  await stepTab(page, "Columns").click();
  const card = (name: string) => page.getByRole("region", { name, exact: true });
  await expect(card("day").getByRole("definition")).toHaveText(["2026-01-01", /^2026-02-13/, "2026-03-31"]);
  await expect(card("price")).toContainText("12 nulls (1.0%)");
  await expect(card("city").getByRole("listitem")).toHaveText([/^Oslo600 · 50.0%/, /^Lima400/, `${MARKUP}200 · 16.7%`]);
  await expect(card("paid").getByRole("listitem").first()).toContainText("true900");
  await expect(card("tags")).toContainText("Items in a row");
  await expect(page.locator("main img")).toHaveCount(0);
  await inspect(page, "columns");
  await card("id").getByText("Rows in each bar").press("Enter");
  await expect(card("id").getByRole("listitem").first()).toHaveText("0 to 37 38");
});

test("a wide table is shown in parts, and a long one says that it was sampled", async ({ page, server }) => {
  const numbers = Array.from({ length: 3000 }, (_, index) => index);
  server.write("wide.csv", `${numbers.map((index) => `c${index}`).join(",")}\n${`${numbers.join(",")}\n`.repeat(3)}`);
  const query = "select case when a.id = 0 then cast('inf' as double) else b.id end as n from data a, data b";
  const run = await server.run({
    steps: {
      wide: { uses: "read", with: { path: "wide.csv" } },
      orders: orders(server),
      long: { uses: "sql", in: "orders", with: { query } },
    },
  });
  await page.goto(`${server.url}/runs/${run.id}?step=wide&tab=columns`);
  const cards = page.getByRole("group", { name: "Distributions" }).getByRole("region");
  await expect(cards).toHaveCount(60);
  await page.getByLabel("Find a column").fill("c2999");
  await expect(cards.getByRole("definition")).toHaveText(["2999", "2999", "2999"]);

  await page.goto(`${server.url}/runs/${run.id}?step=long&tab=columns`);
  await expect(page.getByText(/Distributions are of a sample of [\d,]+ rows, spread evenly/)).toBeVisible();
  await expect(cards).toContainText("× inf");
});

test("a run's tables can be queried, and the whole result downloaded", async ({ page, server, provoked }) => {
  provoked.push(/status of 422/);
  const run = await server.run({ steps: { "all-orders": orders(server) } });
  await page.goto(`${server.url}/runs/${run.id}?view=query`);
  const box = page.getByRole("textbox", { name: "SQL" });
  await expect(box).toHaveValue('select * from "all-orders"');
  await button(page, "Run query").click();
  await expect(page.getByText("The first 1,000 rows.")).toBeVisible();
  await expect(page.getByRole("cell", { name: MARKUP }).first()).toBeVisible();
  await inspect(page, "query");
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "CSV").click()]);
  expect(
    readFileSync(await download.path(), "utf8")
      .trimEnd()
      .split("\n"),
  ).toHaveLength(1201);

  await box.fill("select cty from all_orders");
  await box.press("Control+Enter");
  await expect(page.getByRole("alert")).toContainText("city");
  await expect(page.getByRole("table", { name: "Result" })).toHaveCount(0);
  await inspect(page, "query-mistake");

  const from = ["a", "b", "c", "d"].map((alias) => `all_orders ${alias}`).join(", ");
  await box.fill(`select count(*) from ${from} where a.id + b.id + c.id + d.id < 0`);
  await box.press("Control+Enter");
  await expect.poll(() => server.queries()).toBe(1);
  await button(page, "Stop").click();
  await expect.poll(() => server.queries()).toBe(0);

  const exact = "select max(id) + 9007199254740000 as n from all_orders";
  await box.fill(exact);
  await box.press("Control+Enter");
  await expect(page.getByRole("cell")).toHaveText(["9007199254741199"]);
  await page.reload();
  await expect(box).toHaveValue(exact);
});

test("a step shows its SQL with its parameters, and the rules that its table broke", async ({ page, server }) => {
  const sql =
    "-- Only what was paid.\nselect id + 9007199254740993 as id, price, city\nfrom data\nwhere paid and day >= $since and city <> 'Pune'";
  server.write("paid.sql", sql);
  const run = await server.run({
    params: { since: "2026-01-01" },
    steps: {
      orders: orders(server),
      paid: { uses: "sql", in: "orders", with: { file: "paid.sql" } },
      taxed: { uses: "derive", in: "paid", with: { columns: { tax: "price * 0.25" } } },
      sound: {
        uses: "expect",
        in: "paid",
        with: { allowed: { city: ["Oslo", "Lima"] }, rows: { min: 5000 }, where: ["id <> 9007199254740995"] },
      },
    },
  });
  await page.goto(`${server.url}/runs/${run.id}?step=paid`);
  await expect(page.getByRole("group", { name: "Query" })).toHaveText(sql);
  await expect(page.getByText("$since 2026-01-01")).toBeVisible();
  await inspect(page, "step-sql");
  await page.goto(`${server.url}/runs/${run.id}?step=taxed`);
  await expect(page.getByRole("group", { name: "Derived columns" })).toHaveText("tax = price * 0.25");

  await page.goto(`${server.url}/runs/${run.id}?step=sound`);
  const rules = page.locator(".broken-rule");
  await expect(rules).toHaveCount(3);
  await expect(page.getByRole("alert")).toContainText(/^Failed on /);
  await expect(rules.filter({ hasText: "200 rows" }).getByRole("cell", { name: MARKUP }).first()).toBeVisible();
  await expect(rules.filter({ hasText: "id <>" }).getByRole("cell").first()).toHaveText("9007199254740995");
  await inspect(page, "broken-rules");
});
