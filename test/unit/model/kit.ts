import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import { expect, onTestFinished } from "vitest";
import { Secrets } from "../../../activities/common/secrets.js";
import type { ModelFault } from "../../../activities/model/faults.js";
import { defaultModelSettings, Models, type ModelsOptions } from "../../../activities/model/index.js";
import type { Model, ModelReply, ModelRequest, OfferedTool } from "../../../activities/model/types.js";
import type { JsonObject } from "../../../src/core/json.js";
import type { Message } from "../../../src/core/stored/index.js";
import type { ModelSettings, ProviderName } from "../../../src/settings/served.js";
import type { ProviderSettings } from "../../../src/settings/shared.js";
import { type ServerScript, startModelServer } from "../../support/model-server.js";
import { events, listen } from "../../support/providers.js";

export { events };
export const KEY = "sk-test-0123456789";
export const PROMPT: Message = { role: "user", text: "Go." };

export function tool(name: string): OfferedTool {
  return { name, description: "A tool.", schema: { type: "object", properties: { id: { type: "string" } } } };
}

type TestOptions = Partial<ModelsOptions> & { env?: NodeJS.ProcessEnv };

/** Models that see nothing of the real environment. */
export function modelsWith(settings: Partial<ModelSettings> = {}, { env = {}, ...options }: TestOptions = {}): Models {
  const shared = { customModels: new Map(), traffic: new Map(), secrets: new Secrets(), warn() {}, ...options };
  const models = new Models({ ...defaultModelSettings({}), ...settings }, shared, env);
  onTestFinished(() => models.close());
  return models;
}

export function modelAt(
  provider: ProviderName,
  model: string,
  at: ProviderSettings & { baseUrl: string },
  settings: Partial<ModelSettings> = {},
  options: TestOptions = {},
): Promise<Model> {
  const providers = { [provider]: { apiKey: KEY, ...at } };
  return modelsWith({ ...settings, providers }, options).resolve({ provider, model });
}

export function ask(model: Model, request: Partial<ModelRequest> = {}): Promise<ModelReply | ModelFault> {
  return model.call({ messages: [PROMPT], tools: [], signal: new AbortController().signal, ...request });
}

export async function replyOf(model: Model, request?: Partial<ModelRequest>): Promise<ModelReply> {
  const outcome = await ask(model, request);
  if (outcome.kind === "failed") expect.fail(outcome.message);
  return outcome;
}

/** `messages`, then `reply` as a history would give it back, then a result for each of its calls. */
export function answered(messages: readonly Message[], reply: ModelReply, text = "result"): Message[] {
  const results = reply.message.calls.map((call): Message => ({ role: "tool", call: call.id, tool: call.tool, text }));
  return [...messages, JSON.parse(JSON.stringify(reply.message)), ...results];
}

export async function chatServer(script: ServerScript) {
  const server = await startModelServer(script);
  onTestFinished(server.stop);
  return server;
}

export interface RawRequest {
  path: string;
  headers: IncomingHttpHeaders;
  body: JsonObject;
  closed: boolean;
}

/** A server that answers each request with these events, or as the function sees fit. */
export async function rawServer(reply: (object | string)[] | ((response: ServerResponse, index: number) => void)) {
  const requests: RawRequest[] = [];
  const server = createServer(async (incoming, response) => {
    const body = JSON.parse(Buffer.concat(await incoming.toArray()).toString());
    const request = { path: incoming.url ?? "", headers: incoming.headers, body, closed: false };
    requests.push(request);
    response.on("close", () => {
      request.closed = true;
    });
    response.setHeader("content-type", "text/event-stream");
    if (Array.isArray(reply)) response.end(events(reply));
    else reply(response, requests.length - 1);
  });
  return { url: await listen(server), requests };
}
