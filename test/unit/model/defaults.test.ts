import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { DEFAULT_MODELS } from "../../../activities/model/defaults.js";
import { RETIRED, strictProviders } from "../../support/providers.js";
import { modelsWith } from "./kit.js";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const read = (path: string) => readFileSync(join(ROOT, path), "utf8");

test.each(Object.entries(DEFAULT_MODELS))(
  "the default of %s is in service, priced and documented",
  async (provider, name) => {
    const { COPILOT_PROVIDER_BASE_URL: _own, ...env } = (await strictProviders()).env;
    const model = await modelsWith({}, { env }).resolve({ provider });
    expect(model).toMatchObject({ id: `${provider}/${name}`, priced: true });
    expect(name).not.toMatch(RETIRED);
    expect(read("docs/providers.md")).toMatch(new RegExp(`^\\| \`${provider}\`.*\`${name}\` \\|$`, "m"));
  },
);

test("no doc, example or message names a retired model", () => {
  const below = (folder: string) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((name) => `${folder}/${name}`);
  const files = ["README.md", ...["docs", "examples", "src/cli"].flatMap(below)];
  const texts = files.filter((path) => /\.(md|ya?ml|m?js|ts)$/.test(path));
  expect(texts.filter((path) => RETIRED.test(read(path)))).toEqual([]);
});
