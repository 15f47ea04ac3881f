import { writeFileSync } from "node:fs";
import { expect, type Page } from "@playwright/test";
import { test } from "./support/fixtures";
import { shell } from "./support/server";

const OPENINGS = 3;
const FRAMES = 100;
const PIXELS_A_FRAME = 40;

const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

/** Rows of ten steps, each of which needs two of the row above. */
function graph(steps: number): object {
  const step = (index: number): object => ({
    uses: "noop",
    with: { index },
    after: index < 10 ? [] : [`s${index - 10}`, `s${index - 10 - (index % 10) + ((index + 3) % 10)}`],
  });
  return Object.fromEntries(range(steps).map((index) => [`s${index}`, step(index)]));
}

const VIEWS = [
  {
    name: "graph",
    sizes: [500, 20],
    steps: graph,
    query: "",
    shown: ".node",
    scroller: ".react-flow__pane",
    direction: 1,
  },
  {
    name: "sweep",
    sizes: [10_000, 400],
    steps: (size: number) => ({ s: { uses: "noop", sweep: { n: range(size) } } }),
    query: "step=s",
    shown: "[aria-label=Tasks] td a",
    scroller: ".table.long",
    direction: 1,
  },
  {
    name: "log",
    sizes: [1_000_000, 1000],
    steps: (size: number) => ({ s: shell(`seq -f 'line %.0f of a long and uneventful log' ${size}`) }),
    query: "view=logs",
    shown: ".log-line",
    scroller: ".log",
    direction: -1,
  },
];

/** Milliseconds from the start of a navigation to the frame after `selector` appears. */
async function open(page: Page, address: string, selector: string): Promise<number> {
  await page.goto(address, { waitUntil: "commit" });
  return page.evaluate(async (selector) => {
    while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now();
  }, selector);
}

/** The milliseconds that each frame took while scrolling. */
function scroll(page: Page, selector: string, pixels: number): Promise<number[]> {
  return page.locator(selector).evaluate(
    async (element, { frames, pixels }) => {
      const times = [];
      for (let last = await new Promise(requestAnimationFrame); times.length < frames;) {
        if (element.matches(".react-flow__pane"))
          element.dispatchEvent(new WheelEvent("wheel", { deltaY: pixels, bubbles: true }));
        else element.scrollBy(0, pixels);
        const now = await new Promise(requestAnimationFrame);
        times.push(now - last);
        last = now;
      }
      return times;
    },
    { frames: FRAMES, pixels },
  );
}

test("large views beside small ones", async ({ page, server }) => {
  test.setTimeout(900_000);
  const figures: Record<string, object[]> = {};
  for (const { name, sizes, steps, query, shown, scroller, direction } of VIEWS) {
    for (const size of sizes) {
      const run = await server.run({ name, steps: steps(size) });
      expect(run.state, run.error ?? "").toBe("succeeded");
      const openings = [];
      while (openings.length < OPENINGS)
        openings.push(await open(page, `${server.url}/runs/${run.id}?${query}`, shown));
      if (name === "log") await expect(page.getByText(`line ${size} of`)).toBeVisible();
      if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${size}.png` });
      const frames = await scroll(page, scroller, direction * PIXELS_A_FRAME * (name === "log" ? 5 : 1));
      (figures[name] ??= []).push({ size, openings, frames });
    }
  }
  writeFileSync(process.env.FIGURES ?? "test-results/figures.json", JSON.stringify(figures));
});
