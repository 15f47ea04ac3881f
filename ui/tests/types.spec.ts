import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import generate, { astToString, type OpenAPI3 } from "openapi-typescript";
import { test } from "./support/fixtures";
import { REPOSITORY } from "./support/server";

test("the API's types are those of the server's OpenAPI document", async ({ shared }) => {
  const path = join(REPOSITORY, "ui/src/api/schema.d.ts");
  const document = await shared.call<OpenAPI3>("GET", "/openapi.json");
  const types = astToString(await generate(document, { emptyObjectsUnknown: true, defaultNonNullable: false }));
  const generated = `// Generated from the OpenAPI document by scripts/test-ui --update.\n\n${types}`;
  if (process.env.UPDATE_TYPES) writeFileSync(path, generated);
  expect(readFileSync(path, "utf8") === generated, "schema.d.ts is stale; run scripts/test-ui --update").toBe(true);
});
