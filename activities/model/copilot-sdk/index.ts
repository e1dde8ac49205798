// Models behind the Copilot SDK. Each request gets a session of its own, resumed from a log written from the request's
// messages. So the runtime holds nothing that a crash could lose, and a compacted history is like any other.
import { randomUUID } from "node:crypto";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ProviderConfig, ResumeSessionConfig } from "@github/copilot-sdk";
import type { Message } from "../../../src/core/stored/index.js";
import { untilAborted } from "../../../src/system/wait.js";
import type { ModelTarget, WireReply, WireRequest } from "../connection.js";
import { KnownFault } from "../faults.js";
import { sendableName, sendableSchema, sendableText } from "../sendable.js";
import { eventLog } from "./event-log.js";
import { CopilotRuntime, loadSdk } from "./runtime.js";
import { SdkTurn } from "./turn.js";

const PING_EVERY_MS = 2000;

/** Everything of the SDK's own is off. Its "empty" mode would do that too, but it also hides the user's sign-in. */
const BARE: ResumeSessionConfig = {
  availableTools: ["custom:*"],
  capi: { enableWebSocketResponses: false },
  embeddingCacheStorage: "in-memory",
  enableConfigDiscovery: false,
  enableFileHooks: false,
  enableHostGitOperations: false,
  enableOnDemandInstructionDiscovery: false,
  enableSessionStore: false,
  enableSessionTelemetry: false,
  enableSkills: false,
  infiniteSessions: { enabled: false },
  largeOutput: { enabled: false },
  memory: { enabled: false },
  skipCustomInstructions: true,
  skipEmbeddingRetrieval: true,
};

/** An endpoint in place of GitHub's, from the variables that the Copilot CLI takes for one. */
function ownProvider(env: NodeJS.ProcessEnv, { maxTokens }: WireRequest): ProviderConfig | undefined {
  if (!env.COPILOT_PROVIDER_BASE_URL) return undefined;
  return {
    baseUrl: env.COPILOT_PROVIDER_BASE_URL,
    type: (["azure", "anthropic"] as const).find((type) => type === env.COPILOT_PROVIDER_TYPE) ?? "openai",
    wireApi: env.COPILOT_PROVIDER_WIRE_API === "responses" ? "responses" : undefined,
    apiKey: env.COPILOT_PROVIDER_API_KEY,
    bearerToken: env.COPILOT_PROVIDER_BEARER_TOKEN,
    maxOutputTokens: maxTokens,
  };
}

function configFor({ name, env }: ModelTarget, request: WireRequest, folder: string): ResumeSessionConfig {
  const provider = ownProvider(env, request);
  if (request.temperature !== undefined) request.warn("the Copilot SDK takes no temperature.");
  if (request.maxTokens !== undefined && !provider) request.warn("GitHub sets max_tokens itself.");
  return {
    ...BARE,
    model: name,
    provider,
    configDirectory: folder,
    workingDirectory: folder,
    streaming: true,
    reasoningEffort: request.effort,
    systemMessage: { mode: "replace", content: request.system ?? "" },
    // With no handler, the runtime can run none of them.
    tools: request.tools.map(({ name, description, schema }) => ({
      name: sendableName(name),
      description,
      parameters: sendableSchema(schema),
      overridesBuiltInTool: true,
      skipPermission: true,
      defer: "never",
    })),
  };
}

/**
 * GitHub bills a request that a user began, which is one with messages that are sent and not logged. So the last user
 * messages are sent only if a person wrote one of them.
 */
function countToLog(messages: readonly Message[]): number {
  const last = messages.findLastIndex((message) => message.role !== "user") + 1;
  return messages.slice(last).some((message) => message.role === "user" && !message.by) ? last : messages.length;
}

async function ask(runtime: CopilotRuntime, target: ModelTarget, request: WireRequest, folder: string) {
  const config = configFor(target, request, folder);
  const sessionId = randomUUID();
  const logged = countToLog(request.messages);
  const messages = request.messages.slice(logged).map((message) => ({ prompt: sendableText(message.text) }));
  const state = join(folder, "session-state", sessionId);
  await mkdir(state, { recursive: true });
  await writeFile(join(state, "events.jsonl"), eventLog(sessionId, request.messages.slice(0, logged), target.id));

  const client = await runtime.client();
  const session = await client.resumeSession(sessionId, config);
  let watch: NodeJS.Timeout | undefined;
  const reply = new Promise<WireReply>((resolve, reject) => {
    request.signal.throwIfAborted();
    const turn = new SdkTurn(target.id, request, resolve, reject);
    const exited = () => turn.fail(new KnownFault("transient", "the Copilot runtime has exited"));
    watch = setInterval(() => client.ping().catch(exited), PING_EVERY_MS);
    runtime.gates.set(sessionId, (sent) => turn.gate(sent));
    session.on((event) => turn.onEvent(event));
    session.rpc.sendMessages({ messages }).catch(turn.fail);
  });
  return untilAborted(reply, request.signal).finally(async () => {
    clearInterval(watch);
    runtime.gates.delete(sessionId);
    await session.abort().catch(() => {});
    await session.disconnect().catch(() => {});
  });
}

const remove = (folder: string) => rm(folder, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});

/** Rejects with a `CurfewError` if the SDK is not installed. */
export async function openCopilotSdk(env: NodeJS.ProcessEnv) {
  const runtime = new CopilotRuntime(await loadSdk(), env);
  const running = new Set<Promise<unknown>>();
  return {
    send(target: ModelTarget, request: WireRequest): Promise<WireReply> {
      // Only this user can read such a folder.
      const reply = mkdtemp(join(tmpdir(), "curfew-copilot-")).then((folder) =>
        ask(runtime, target, request, folder).finally(() => remove(folder)),
      );
      running.add(reply);
      return reply.finally(() => running.delete(reply));
    },
    async close() {
      await runtime.close();
      // An aborted request has returned to its caller, but may still be removing its folder.
      await Promise.allSettled(running);
      await runtime.close();
    },
  };
}
