import { expect } from "@playwright/test";
import { button, node, runState, stepTab, test } from "./support/fixtures";
import { inspect } from "./support/inspect";
import { shell } from "./support/server";

test("a gang shows each rank's clock, and the rank that the others wait for", async ({ page, own }) => {
  await own.start("--lease", "2m");
  const rows = Array.from({ length: 9000 }, (_, row) => `${row % 7},${row % 11},${(row % 7) + (row % 5)}\n`);
  own.write("rows.csv", `a,b,y\n${rows.join("")}`);
  const options = { optimizer: "sgd", epochs: 100_000, batch_size: 16 };
  const run = await own.submit({
    steps: {
      raw: { uses: "read", with: { path: "rows.csv", label: "y" } },
      train: { uses: "linear", in: "raw", workers: 2, with: options },
    },
  });
  await page.goto(`${own.url}/runs/${run.id}?step=train#token=${own.token}`);
  const ranks = page.getByRole("table", { name: "Ranks" });
  const clock = (rank: number) => ranks.locator("tbody tr").nth(rank).getByRole("cell").nth(2);
  for (const rank of [0, 1]) await expect(clock(rank)).toHaveText(/^[1-9][\d,]{2,}$/);

  // An idle worker may be left from `read`, so pause one after another until a rank is among them.
  let isShown = false;
  for (const worker of own.workers()) {
    process.kill(worker, "SIGSTOP");
    try {
      const waiting = ranks.getByRole("cell", { name: /^rank [01]$/ });
      const awaited = await waiting.textContent({ timeout: 10_000 }).catch(() => null);
      if (!awaited) continue;
      await expect(ranks.locator("tr.marked").getByRole("link")).toHaveText(awaited.slice(-1));
      await expect(node(page, "train")).toContainText(`waiting for ${awaited}`);
      await inspect(page, "gang");
      isShown = true;
      break;
    } finally {
      process.kill(worker, "SIGCONT");
    }
  }
  expect(isShown, "no rank was shown to wait").toBe(true);
  await own.call("POST", `/runs/${run.id}/cancel`);
  await expect(runState(page)).toHaveText("cancelled");
  await stepTab(page, "Attempts").click();
  await expect(page.getByRole("table", { name: "Attempts" }).getByRole("columnheader", { name: "Rank" })).toBeVisible();
});

test("a gang's log is tagged by rank, and narrows to one", async ({ page, server }) => {
  const run = await server.run({ steps: { pair: shell('echo "greetings from $RANK"', { workers: 2 }) } });
  await page.goto(`${server.url}/runs/${run.id}?step=pair&tab=logs`);
  const greetings = page.locator(".log-line", { hasText: "greetings" });
  for (const rank of [0, 1]) await expect(greetings.filter({ hasText: `from ${rank}` })).toContainText(`rank ${rank}`);
  await page.getByLabel("Rank", { exact: true }).selectOption("rank 1");
  await expect(greetings).toHaveText([/from 1$/]);
  expect(page.url()).toContain("rank=1");
});

test("an executor shows its taints, and can be cordoned and drained", async ({ page, own }) => {
  await own.start("--taint", "spot");
  const run = await own.submit({ steps: { held: shell(own.until("go"), { placement: { tolerate: ["spot"] } }) } });
  await page.goto(`${own.url}/executors#token=${own.token}`);
  const executor = page.getByRole("table", { name: "Executors" }).locator("tbody tr");
  await expect(executor).toContainText(/zone a.*spot.*held/);

  await button(executor, "Cordon").click();
  await expect(executor).toContainText(/cordoned.*held/);
  await inspect(page, "cordoned");
  await button(executor, "Drain…").click();
  await button(page.getByRole("dialog"), "Drain").click();
  await expect(executor).toContainText(/cordoned.*idle/);

  own.write("go");
  await button(executor, "Uncordon").click();
  await expect(executor).not.toContainText("cordoned");
  await page.goto(`${own.url}/runs/${run.id}`);
  await expect(runState(page)).toHaveText("succeeded");
});
