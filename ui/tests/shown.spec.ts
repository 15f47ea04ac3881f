// The UI acts on the file, version and settings that it shows, and on no others.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type Locator, type Page } from "@playwright/test";
import type { ModelVersion, Pipeline, Run, TablePreview } from "../src/api/types";
import { button, runState, test } from "./support/fixtures";
import { inspect } from "./support/inspect";
import type { Server } from "./support/server";

const READS_PARAM = "params: {data: theirs.csv}\nsteps:\n  raw: {uses: read, with: {path: $data}}\n";
const READS_TWO =
  "steps:\n  raw: {uses: read, with: {path: theirs.csv}}\n  more: {uses: read, with: {path: more.csv}}\n";

function editor(page: Page): Locator {
  return page.getByLabel("Pipeline file");
}

async function drop(page: Page, files: Record<string, string>): Promise<void> {
  const picked = Object.entries(files).map(([name, text]) => ({
    name,
    mimeType: "text/plain",
    buffer: Buffer.from(text),
  }));
  await page.getByLabel("Open files").setInputFiles(picked);
  if (files["p.yaml"]) await expect(editor(page)).toHaveValue(files["p.yaml"]);
  await expect(button(page, "Run")).toBeEnabled();
}

/** Opens the editor on a server whose own files have the names that the pipelines read. */
async function openEditor(page: Page, server: Server): Promise<void> {
  for (const name of ["theirs.csv", "mine.csv", "more.csv"]) server.write(name, "whose\nserver\n");
  await page.goto(`${server.url}/submit`);
}

async function shownRun(page: Page, server: Server): Promise<Run> {
  await expect(runState(page)).toHaveText("succeeded");
  return server.call("GET", new URL(page.url()).pathname);
}

async function runAndRead(page: Page, server: Server): Promise<unknown[]> {
  await button(page, "Run").click();
  return cellsRead(page, server);
}

/** The first cell that each step of the run on show has read. */
async function cellsRead(page: Page, server: Server): Promise<unknown[]> {
  const previews = Object.values((await shownRun(page, server)).steps).map(({ digest }) =>
    server.call<TablePreview>("GET", `/artifacts/${digest}/preview`),
  );
  return (await Promise.all(previews)).map(({ head }) => head[0]?.[0]);
}

function scheduled(name: string, more = ""): string {
  return `name: ${name}\nschedule: {cron: "0 3 1 1 *"}\n${more}steps:\n  only: {uses: noop}\n`;
}

function saved(server: Server, name: string): Promise<Pipeline> {
  return server.call("GET", `/pipelines/${name}`);
}

async function save(page: Page, source: string): Promise<void> {
  await editor(page).fill(source);
  await button(page, "Save as a pipeline").click();
}

async function edit(page: Page, server: Server, name: string): Promise<void> {
  await page.goto(`${server.url}/pipelines/${name}`);
  await page.getByRole("link", { name: "Edit" }).click();
  await expect(page.getByText(`Editing ${name}`)).toBeVisible();
}

test("an alias or version in the address is what is shown, downloaded and promoted", async ({
  page,
  server,
  provoked,
}) => {
  server.write("line.csv", `x,y\n${Array.from({ length: 60 }, (_, x) => `${x},${x}\n`).join("")}`);
  const pipeline = `
params: {rounds: 1}
steps:
  raw: {uses: read, with: {path: line.csv, label: y}}
  scaled: {uses: scale, in: raw, with: {columns: [x]}}
  train: {uses: gbdt, in: scaled, with: {num_iterations: $rounds}}
  publish: {uses: register, in: train, with: {name: line}}
  plain: {uses: gbdt, in: raw, with: {num_iterations: 1}}`;
  const [run] = [await server.run(pipeline), await server.run(pipeline, { rounds: 2 })];
  const first = await server.call<ModelVersion>("PUT", "/models/line/aliases/production", { version: 1 });

  for (const reference of ["line@1", "line%40production", "line@production"]) {
    await page.goto(`${server.url}/models/${reference}`);
    await expect(page.getByRole("heading", { name: "Lineage of version 1" })).toBeVisible();
  }
  await server.call("PUT", "/models/line/aliases/production", { version: 2 });
  await page.reload();
  await expect(page.getByRole("link", { name: "Model file" })).toHaveAttribute("href", new RegExp(first.digest));
  await button(page, "Promote…").click();
  await page.getByLabel("Alias").fill("staging");
  await button(page, "Promote").click();
  await expect(page.getByRole("row", { name: /Version 1/ })).toContainText("staging");

  provoked.push(/status of 4(04|22)/);
  await page.getByRole("link", { name: "LightGBM trees" }).click();
  await expect(page.getByRole("dialog")).toContainText("no place for `scale`");
  await page.goto(`${server.url}/models/line@prod`);
  await expect(page.getByText("the registry has no line@prod")).toBeVisible();
  await expect(button(page, "Promote…")).toHaveCount(0);

  await page.goto(`${server.url}/runs/${run.id}?step=plain`);
  const [trees] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "LightGBM trees" }).click(),
  ]);
  expect([trees.suggestedFilename(), readFileSync(await trees.path(), "utf8").slice(0, 4)]).toEqual([
    "plain.txt",
    "tree",
  ]);
});

for (const [where, right, wrong, name] of [
  ["the step", "read", "raed", "theirs.csv"],
  ["the syntax", "$data}}", "$data}", "mine.csv"],
  ["the path", "theirs", "thiers", "theirs.csv"],
] as const) {
  test(`a dropped file outlasts a typo in ${where}`, async ({ page, server }) => {
    await openEditor(page, server);
    await drop(page, { "p.yaml": READS_PARAM.replace(right, () => wrong), [name]: "whose\ndropped\n" });
    await expect(page.getByText(/^uploaded/)).toBeVisible();
    await editor(page).fill(READS_PARAM);
    expect(await runAndRead(page, server)).toEqual(["dropped"]);
  });
}

test("a file that was guessed for one path goes to its own once the pipeline names it", async ({ page, server }) => {
  await openEditor(page, server);
  await drop(page, { "p.yaml": READS_TWO.replace("read", "raed"), "theirs.csv": "whose\ndropped\n" });
  await editor(page).fill(READS_TWO);
  expect(await runAndRead(page, server)).toEqual(["dropped", "server"]);
});

test("an upload outlasts dropping the pipeline again and editing a copy, until it is replaced", async ({
  page,
  server,
}) => {
  await openEditor(page, server);
  await drop(page, { "p.yaml": READS_PARAM, "mine.csv": "whose\ndropped\n" });
  await expect(page.getByLabel("data", { exact: true })).toHaveValue("mine.csv");
  await drop(page, { "p.yaml": `${READS_PARAM}# again\n` });
  expect(await runAndRead(page, server)).toEqual(["dropped"]);

  for (const whose of ["dropped", "mended"]) {
    await page.evaluate(() => sessionStorage.clear());
    await page.goto(`${page.url()}?view=source`);
    await page.getByRole("link", { name: "Edit a copy" }).click();
    await expect(page.getByText("uploaded", { exact: true })).toBeVisible();
    if (whose === "mended") await drop(page, { "mine.csv": "whose\nmended\n" });
    expect(await runAndRead(page, server)).toEqual([whose]);
  }
});

test("a number reaches a path as it is shown, in the editor, a copy, a rerun and a saved pipeline", async ({
  page,
  server,
}) => {
  for (const version of ["1.1", "1.10", "1.2", "1.20"]) server.write(`v-${version}.csv`, `whose\nv${version}\n`);
  const field = page.getByLabel("version", { exact: true });
  await page.goto(`${server.url}/submit`);
  await editor(page).fill(
    "name: spelt\nparams: {version: 1.10}\nsteps: {raw: {uses: read, with: {path: v-$version.csv}}}",
  );
  await expect(field).toHaveValue("1.10");
  await field.fill("1.20");
  expect(await runAndRead(page, server)).toEqual(["v1.20"]);

  const run = page.url();
  await button(page, "Rerun…").click();
  await expect(field).toHaveValue("1.20");
  await field.fill("1.2");
  await button(page, "Start a new run").click();
  await expect(page).not.toHaveURL(run);
  expect(await cellsRead(page, server)).toEqual(["v1.2"]);

  await page.goto(`${run}?view=source`);
  await page.getByRole("link", { name: "Edit a copy" }).click();
  await button(page, "Save as a pipeline").click();
  await button(page, "Run now…").click();
  await expect(field).toHaveValue("1.20");
  expect(await runAndRead(page, server)).toEqual(["v1.20"]);
});

test("the server's file is not read while an upload lies unused", async ({ page, server }) => {
  await openEditor(page, server);
  await drop(page, { "p.yaml": READS_TWO, "mine.csv": "whose\ndropped\n" });
  await button(page, "Run").click();
  await expect(page.getByRole("alert")).toContainText("mine.csv is uploaded but not used");
  await inspect(page, "unused-upload");
  await page.getByLabel("Use mine.csv for").selectOption("more.csv");
  expect(await runAndRead(page, server)).toEqual(["server", "dropped"]);
});

test("nothing runs until a slow upload has arrived, whatever is done meanwhile", async ({ page, server }) => {
  await openEditor(page, server);
  let release = (): void => undefined;
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route("**/api/v1/artifacts", (route) => released.then(() => route.continue()));
  await editor(page).fill(READS_PARAM);
  await page
    .getByLabel("Open files")
    .setInputFiles({ name: "theirs.csv", mimeType: "text/csv", buffer: Buffer.from("whose\nslow\n") });
  await page.getByRole("link", { name: "Models" }).click();
  await page.goBack();
  await expect(button(page, "Run")).toBeDisabled();
  release();
  expect(await runAndRead(page, server)).toEqual(["slow"]);
});

test("saving under a name that exists asks first", async ({ page, server }) => {
  await server.call("POST", "/pipelines", { pipeline: scheduled("taken") });
  await page.goto(`${server.url}/submit`);
  await save(page, "name: taken\nsteps: {other: {uses: noop}}");
  await expect(page.getByRole("dialog", { name: "Replace taken?" })).toContainText("0 3 1 1 *");
  await inspect(page, "replace");
  await button(page, "Close").click();
  expect(await saved(server, "taken")).toMatchObject({ revision: 1 });

  await button(page, "Save as a pipeline").click();
  await expect(page.getByRole("dialog")).toContainText("revision 1");
  await server.call("POST", "/pipelines", { pipeline: scheduled("taken", "# meanwhile\n") });
  await button(page, "Replace").click();
  await expect(page.getByRole("dialog")).toContainText("revision 2");
  await button(page, "Replace").click();
  await expect(page.getByText("none: it runs on request")).toBeVisible();
});

test("an edit is saved without a question, unless another came between", async ({ page, server }) => {
  await server.call("POST", "/pipelines", { pipeline: scheduled("shared") });
  await edit(page, server, "shared");
  await save(page, scheduled("shared", "# mine\n"));
  await expect(page.getByText("2, saved")).toBeVisible();

  await edit(page, server, "shared");
  await server.call("POST", "/pipelines", { pipeline: scheduled("shared", "# theirs\n") });
  await save(page, scheduled("shared", "# mine again\n"));
  await expect(page.getByRole("dialog", { name: "Replace shared?" })).toContainText("revision 3");
});

test("renaming asks what becomes of the old pipeline", async ({ page, server }) => {
  const names = async () =>
    (await server.call<Pipeline[]>("GET", "/pipelines"))
      .map(({ name }) => name)
      .filter((name) => name.startsWith("named-"));
  await server.call("POST", "/pipelines", { pipeline: scheduled("named-a") });
  await edit(page, server, "named-a");
  await save(page, scheduled("named-b"));
  await expect(page.getByRole("dialog")).toContainText("goes on running");
  expect(await names()).toEqual(["named-a"]);
  await button(page, "Keep both").click();
  await button(page, "Pause").click();
  await expect(button(page, "Resume")).toBeVisible();

  await edit(page, server, "named-b");
  await save(page, scheduled("named-c"));
  await page.getByLabel("Remove named-b").check();
  await inspect(page, "rename");
  await button(page, "Rename").click();
  await expect(button(page, "Resume")).toBeVisible();
  expect(await names()).toEqual(["named-a", "named-c"]);
});

test("a saved pipeline runs with the boxes as they were ticked", async ({ page, server }) => {
  await openEditor(page, server);
  await editor(page).fill(`name: boxes\n${READS_PARAM}  out: {uses: write, in: raw, with: {path: boxes.csv}}\n`);
  await page.getByLabel("Ignore the cache").check();
  await expect(page.getByLabel("Keep written files")).toBeChecked();
  const saveAndRun = async (): Promise<Run> => {
    await button(page, "Save as a pipeline").click();
    await expect(button(page, "Run now…")).toBeVisible();
    await server.run(READS_PARAM);
    await button(page, "Run now…").click();
    await button(page, "Run").click();
    return shownRun(page, server);
  };
  const ticked = await saveAndRun();
  expect([ticked.steps.raw?.cached, Object.keys(ticked.steps.out?.files ?? {})]).toEqual([false, ["boxes.csv"]]);
  expect(existsSync(join(server.data, "boxes.csv"))).toBe(false);

  await edit(page, server, "boxes");
  for (const box of [page.getByLabel("Ignore the cache"), page.getByLabel("Keep written files")]) {
    await expect(box).toBeChecked();
    await box.uncheck();
  }
  expect((await saveAndRun()).steps.raw?.cached).toBe(true);
  expect(existsSync(join(server.data, "boxes.csv"))).toBe(true);
});

test("editing a default lifts the saved parameter that hid it, and no other", async ({ page, server }) => {
  const source = (depth: number) =>
    `name: hidden\nparams: {depth: ${depth}, rate: 1}\nsteps: {only: {uses: noop, with: {d: $depth, r: $rate}}}`;
  await server.call("POST", "/pipelines", { pipeline: source(3), params: { depth: 5, rate: 2 } });
  await edit(page, server, "hidden");
  await expect(page.getByLabel("depth")).toHaveValue("5");
  await editor(page).fill(source(7));
  await expect(page.getByLabel("depth")).toHaveValue("7");
  await button(page, "Save as a pipeline").click();
  await expect(page.getByText("2, saved")).toBeVisible();
  expect((await saved(server, "hidden")).params).toEqual({ rate: 2 });
});

test("a revision that arrives behind a dialog is neither run nor removed", async ({ page, server }) => {
  await server.call("POST", "/pipelines", { pipeline: scheduled("moving") });
  await page.goto(`${server.url}/pipelines/moving`);
  for (const [opens, acts] of [
    ["Run now…", "Run"],
    ["Remove the pipeline", "Remove"],
  ] as const) {
    await button(page, opens).click();
    await server.call("POST", "/pipelines", { pipeline: scheduled("moving", `# before ${acts}\n`) });
    await button(page, acts).click();
    await expect(page.getByRole("dialog")).toContainText("has just been saved again");
    await button(page, "Close").click();
  }
  await expect(page.getByText("It has not run yet.")).toBeVisible();
  expect(await saved(server, "moving")).toMatchObject({ revision: 3 });
});
