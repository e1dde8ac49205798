// Azure's real library, held to a stand-in for `az`. No request goes to an address that is not on loopback.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, it, vi } from "vitest";
import { withEntra } from "../../../activities/model/entra.js";
import { azureEndpoint } from "../../../activities/model/providers/azure.js";
import type { ProviderSettings } from "../../../src/settings/shared.js";
import { UNAUTHORIZED } from "../../support/entra.js";
import { workspace } from "../../support/scratch.js";
import { ask, events, modelsWith, PROMPT, rawServer, replyOf } from "./kit.js";
import { chatStream, responsesStream } from "./streams.js";

const MINUTE = 60_000;
const [GIVEN, FIRST, SECOND] = ["given-token-0000", "first-token-1111", "second-token-2222"];

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

function standInAz() {
  const { dir } = workspace();
  const [answer, log] = [join(dir, "answer"), join(dir, "log")];
  const script = `#!/bin/sh\necho "$*" >> "${log}"\n/bin/cat "${answer}"\n[ -s "${answer}" ] || echo "No route." >&2\n`;
  writeFileSync(join(dir, "az"), script, { mode: 0o755 });
  vi.stubEnv("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential");
  vi.stubEnv("PATH", dir);
  const gives = (accessToken?: string) =>
    writeFileSync(answer, accessToken ? JSON.stringify({ accessToken, expires_on: Date.now() / 1000 + 3600 }) : "");
  gives(FIRST);
  return { gives, calls: () => (existsSync(log) ? readFileSync(log, "utf8").trim().split("\n") : []) };
}

/** A model that takes the tokens in `good`. */
async function azureAt(good: string[], variables = {}, settings = (_url: string): ProviderSettings => ({})) {
  const server = await rawServer((response, index) => {
    const { path } = server.requests[index];
    if (!good.includes(sent()[index])) response.writeHead(401).end(`${sent()[index]}: ${UNAUTHORIZED.body}`);
    else response.end(events(path.includes("responses") ? responsesStream() : chatStream()));
  });
  const sent = () => server.requests.map(({ headers }) => headers.authorization?.replace("Bearer ", "") ?? "none");
  const env = { AZURE_OPENAI_ENDPOINT: server.url, ...variables };
  const models = modelsWith({ providers: { azure: settings(server.url) } }, { env });
  return { sent, model: await models.resolve({ provider: "azure", model: "mine" }) };
}

it.each(["completions", "responses"] as const)(
  "replaces a given token once it is refused, over %s",
  async (wireApi) => {
    const az = standInAz();
    const good = [GIVEN];
    const { model, sent } = await azureAt(good, { AZURE_OPENAI_AD_TOKEN: GIVEN }, () => ({ wireApi }));
    await replyOf(model);
    expect(az.calls()).toEqual([]);
    good[0] = FIRST;
    await Promise.all([replyOf(model), replyOf(model), replyOf(model)]);
    await replyOf(model);
    expect(sent().toSorted()).toEqual([...Array(4).fill(FIRST), ...Array(4).fill(GIVEN)]);
    expect(az.calls()).toEqual([expect.stringMatching(/--resource https:\/\/cognitiveservices\.azure\.com$/)]);
  },
);

it("renews ahead of time, keeps a good token while that fails, and sends none that has expired", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  const az = standInAz();
  const { model, sent } = await azureAt([FIRST, SECOND]);
  await replyOf(model);
  az.gives();
  vi.setSystemTime(Date.now() + 57 * MINUTE);
  await replyOf(model);
  await vi.waitUntil(() => az.calls().length === 2, 30_000);
  vi.setSystemTime(Date.now() + 4 * MINUTE);
  const message = expect.stringMatching(/signing in to Azure failed.*az login.*No route/);
  expect(await ask(model)).toMatchObject({ fault: "transient", away: "unreachable", message });
  az.gives(SECOND);
  await replyOf(model);
  expect(sent()).toEqual(["none", FIRST, FIRST, SECOND]);
});

it("keeps a given token for as long as it has no other", async () => {
  standInAz().gives();
  const good: string[] = [];
  const { model } = await azureAt(good, { AZURE_OPENAI_AD_TOKEN: GIVEN });
  expect(await ask(model)).toMatchObject({ kind: "failed" });
  good.push(GIVEN);
  await replyOf(model);
});

it("takes a first sign-in that fails for a refused key, unless it carries on a conversation", async () => {
  standInAz().gives();
  const { model } = await azureAt([FIRST]);
  expect(await ask(model)).toMatchObject({ fault: "fatal", away: "key", message: expect.stringContaining("az login") });
  const messages = [PROMPT, { role: "assistant" as const, text: "Hello.", calls: [] }, PROMPT];
  expect(await ask(model, { messages })).toMatchObject({ fault: "transient", away: "unreachable" });
});

it("asks for another token if its own is refused, and reports a refusal that stands without the token", async () => {
  const az = standInAz();
  const good = [FIRST];
  const { model, sent } = await azureAt(good);
  await replyOf(model);
  good[0] = SECOND;
  expect(await ask(model)).toMatchObject({ fault: "fatal", message: expect.stringContaining("HTTP 401: ***: ") });
  az.gives(SECOND);
  await replyOf(model);
  expect(sent()).toEqual(["none", FIRST, FIRST, FIRST, SECOND]);
});

it.each<[string, object, (url: string) => ProviderSettings]>([
  ["a key that is refused", { AZURE_OPENAI_API_KEY: "wrong-key" }, () => ({})],
  ["a file's own address", { AZURE_OPENAI_AD_TOKEN: GIVEN }, (baseUrl) => ({ baseUrl })],
  ["a file's own address and token", {}, (baseUrl) => ({ baseUrl, bearerToken: SECOND })],
])("does not sign in for %s", async (_what, variables, settings) => {
  const az = standInAz();
  const { model } = await azureAt([GIVEN, FIRST], variables, settings);
  expect(await ask(model)).toMatchObject({ fault: "fatal", message: expect.stringContaining("HTTP 401") });
  expect(az.calls()).toEqual([]);
});

it.each<ProviderSettings>([
  { baseUrl: "http://r.openai.azure.com" },
  { baseUrl: "https://r.openai.azure.com:8443" },
  { baseUrl: "https://r.services.ai.azure.com/api/projects/p/agents/a" },
  { baseUrl: "https://r.openai.azure.com", headers: { Host: "other.test" } },
])("wants a key for %j", (settings) => {
  expect(() => azureEndpoint({ name: "m", settings, env: {} }, "responses")).toThrow("has no key");
});

it.each([
  ["https://r.openai.azure.com/", "com"],
  ["https://r.services.ai.azure.com/openai/v1", "com"],
  ["https://r.openai.azure.us/openai/deployments/m", "us"],
])("signs in before its first request to %s", async (baseUrl, cloud) => {
  const az = standInAz();
  const target = { name: "m", settings: { baseUrl }, env: {}, hide: vi.fn() };
  const wire = vi.fn();
  await (await withEntra(wire, azureEndpoint(target, "completions"), target))({ messages: [] });
  expect(wire.mock.calls).toEqual([[{ messages: [], token: FIRST }]]);
  expect(az.calls()).toEqual([expect.stringContaining(`--resource https://cognitiveservices.azure.${cloud}`)]);
});

it("asks for a project's token at a project's address", async () => {
  const az = standInAz();
  const env = { AZURE_OPENAI_ENDPOINT: "https://r.services.ai.azure.com/api/projects/p/openai/v1" };
  const target = { name: "m", settings: {}, env, hide: vi.fn() };
  await (await withEntra(vi.fn(), azureEndpoint(target, "responses"), target))({ messages: [] });
  expect(az.calls()).toEqual([expect.stringContaining("--resource https://ai.azure.com")]);
});

it("names a setting that the library refuses, before any request", async () => {
  vi.stubEnv("AZURE_TOKEN_CREDENTIALS", "mistake");
  const models = modelsWith({}, { env: { AZURE_OPENAI_ENDPOINT: "https://r.openai.azure.com" } });
  await expect(models.resolve({ provider: "azure" })).rejects.toThrow("AZURE_TOKEN_CREDENTIALS = mistake");
});
