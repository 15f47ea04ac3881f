import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { Server } from "./server";

interface Fixtures {
  /** Shared by the tests, and signed in to. */
  server: Server;
  /** For this test alone, and not started. */
  own: Server;
  /** Console errors that the test provokes on purpose. Any other fails it, as does a request to another host. */
  provoked: RegExp[];
}

export const test = base.extend<Fixtures, { shared: Server }>({
  shared: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
    async ({}, use) => {
      const server = new Server();
      await server.start();
      await use(server);
      await server.remove();
    },
    { scope: "worker", timeout: 120_000 },
  ],
  server: async ({ shared, page }, use) => {
    await page.request.post(`${shared.url}/api/v1/session`, { data: { token: shared.token } });
    await use(shared);
  },
  own: async ({ page }, use) => {
    const server = new Server();
    await use(server);
    await page.close();
    await server.remove();
  },
  provoked: [
    async ({ page }, use) => {
      const [provoked, errors]: [RegExp[], string[]] = [[], []];
      page.on("console", (message) => void (message.type() === "error" && errors.push(message.text())));
      page.on("pageerror", (error) => errors.push(String(error)));
      page.on(
        "request",
        (request) => void (new URL(request.url()).hostname === "127.0.0.1" || errors.push(request.url())),
      );
      await use(provoked);
      expect(errors.filter((error) => !provoked.some((pattern) => pattern.test(error)))).toEqual([]);
    },
    { auto: true },
  ],
});

export function runState(page: Page): Locator {
  return page.getByRole("status", { name: "State of the run" });
}

export function node(page: Page, step: string): Locator {
  return page.locator(`[data-step="${step}"]`);
}

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole("button", { name, exact: true });
}

export function stepTab(page: Page, name: string): Locator {
  return page.getByRole("navigation", { name: "Views of the step" }).getByRole("link", { name });
}
