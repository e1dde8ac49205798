// The policy that a worker's owner has given it: ceilings, allowed models, guards and the feed of calls.

import { inspect } from "node:util";
import { attempt, CurfewError, messageOf } from "../../src/core/errors.js";
import { hash } from "../../src/core/hash.js";
import { isObject, type JsonObject } from "../../src/core/json.js";
import { ceilingsPassed } from "../../src/core/limits/layers.js";
import type { Ceilings, ModelCall, Setup, ToolOutcome, ToolRun } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import { providerNamed } from "../../src/settings/served.js";
import type { CallRecord, Policy, ProposedCall } from "../../src/tools/policy.js";
import type { RunnableTool } from "../../src/tools/types.js";
import { callerId } from "../common/lifetimes.js";
import type { Resources } from "../worker/resources.js";
import { callsIn, entriesBefore } from "./past.js";

/** One attempt at a tool's call, as each of its stages gets it. */
export interface ToolAttempt {
  resources: Resources;
  run: ToolRun;
  signal: AbortSignal;
}

type Ruling = { deny?: string; ask?: string; stop?: string };

const FAILED = "This call was denied, because a rule for it could not be checked.";

/** The ceilings that the session does not keep to yet. A run's cap cannot be lowered from one of its steps, so it is refused. */
export function newCeilings({ ceilings = {} }: Policy, call: ModelCall, setup: Setup): Ceilings | undefined {
  if (!call.heeds) return undefined;
  const { max_run_usd: most, ...ofSessions } = ceilings;
  if (most !== undefined && ((setup.file && call.root) || call.item) && !call.budgets?.some(({ usd }) => usd <= most))
    throw new CurfewError(
      `The worker's ceilings allow only runs with a max_run_usd of ${most} or less. Give this run one, as with --limit max_run_usd=${most}.`,
    );
  const passed = ceilingsPassed(call.ceilings ?? {}, ofSessions);
  return Object.keys(passed).length > 0 ? passed : undefined;
}

/** `id` is `provider/name`. An entry with no provider allows that name on any. */
export function requireAllowed({ allowedModels }: Policy, id: string, bare = id.slice(id.indexOf("/") + 1)): void {
  const spelt = (entry: string) => entry.replace(/^[^/]+(?=\/)/, (word) => providerNamed(word) ?? word);
  if (!allowedModels || allowedModels.some((entry) => entry === bare || spelt(entry) === id)) return;
  throw new CurfewError(`This worker does not allow the model ${id}. It allows ${allowedModels.join(", ") || "none"}.`);
}

/** The first denial or stop, or else all that the guards want a person asked. */
export async function judgeCall({ resources, run, signal }: ToolAttempt, args: JsonObject): Promise<Ruling> {
  const { policy, secrets, warn } = resources;
  const earlier = await earlierCalls(resources, run);
  const call = { tool: run.call.tool, args };
  const seen = { session: callerId(), context: run.context ?? {}, call, earlier, signal };
  const asks: string[] = [];
  for (const [index, guard] of (policy.guards ?? []).entries()) {
    try {
      const verdict = secrets.hide(checked(await guard(seen)));
      if (verdict.ask !== undefined) asks.push(verdict.ask);
      else if (Object.keys(verdict).length > 0) return verdict;
    } catch (error) {
      signal.throwIfAborted();
      warn(`guards[${index}] failed, so a call to ${run.call.tool} was denied: ${messageOf(error)}`);
      return { deny: FAILED };
    }
  }
  return asks.length > 0 ? { ask: asks.join("\n") } : {};
}

/** A slip such as `return false` must not let a call go. */
function checked(verdict: unknown): Ruling {
  if (verdict === undefined || verdict === null) return {};
  const [[key = "", text] = [], ...more] = isObject(verdict) ? Object.entries(verdict) : [];
  if (["deny", "ask", "stop"].includes(key) && typeof text === "string" && more.length === 0)
    return { [key]: clip(text, 4000).toWellFormed() };
  throw new Error("It must give nothing, or one of { deny }, { ask } and { stop } with a text.");
}

async function earlierCalls(resources: Resources, run: ToolRun): Promise<ProposedCall["earlier"]> {
  const made = callsIn(await entriesBefore(resources, run));
  const first = made.findIndex(({ reply }) => reply === made.at(-1)?.reply);
  const own = made.findIndex(({ id }, at) => at >= first && id === run.call.id);
  return made.slice(0, own < 0 ? undefined : own).map(({ tool, args, outcome }, at) => {
    return { tool, args, outcome: run.before?.beside?.[at - first] || outcome };
  });
}

/** Tells the feed. If that fails, the operator is warned and the call goes on. */
export async function recordCall({ resources, run }: ToolAttempt, stage: CallRecord["stage"], result?: string) {
  const { policy, secrets, warn } = resources;
  const { call, context = {}, idempotencyKey, approvedBy } = run;
  const record = { session: callerId(), context, idempotencyKey, tool: call.tool, args: call.args, stage, result };
  try {
    await policy.onCall?.(secrets.hide({ ...record, approvedBy }));
  } catch (error) {
    warn(`onCall failed for a call to ${call.tool}: ${messageOf(error)}`);
  }
}

const MAX_AWAITED = 10_000;

/**
 * The arguments of calls that a person has been asked about here, by the calls' keys. A tool parses one object once, so
 * a default that is random, or the time, stays as it was shown.
 */
const awaited = new WeakMap<RunnableTool, Map<string, JsonObject>>();

type Permission =
  | Extract<ToolOutcome, { kind: "needs_approval" }>
  | { kind: "denied"; text: string; stop?: string }
  | { kind: "go"; args: JsonObject };

/** A guard's denial, or the question that a person must answer first, or else the arguments to run the call with. */
export async function approvalFor(attempt: ToolAttempt, tool: RunnableTool, given: JsonObject): Promise<Permission> {
  const { registry, secrets, policy } = attempt.resources;
  const { call, file, context = {}, approved, shown, idempotencyKey: key } = attempt.run;
  const kept = awaited.get(tool) ?? new Map<string, JsonObject>();
  const args = kept.get(key) ?? given;
  kept.delete(key);
  if (tool.tends?.(args)) return { kind: "go", args };
  // A library tool may have the built-in shell's name, and mean something else by a command.
  const command =
    tool.name === "shell" && tool.hostBound && typeof args.command === "string" ? args.command : undefined;
  const { listed, seconds } = registry.approval(call.tool, file, command);
  const asks = approved || listed || (await tool.needsApproval?.(args, context));
  const guarded = Boolean(policy.guards?.length);
  if (!asks && !guarded) return { kind: "go", args };
  const parsed = (await tool.parse?.(args).catch(() => undefined)) ?? { args };
  // The tool refuses them, so there is nothing to approve.
  if ("problem" in parsed) return { kind: "go", args };
  const { deny, stop, ask: why } = guarded ? await judgeCall(attempt, parsed.args as JsonObject) : {};
  const refusal = deny ?? stop;
  if (refusal !== undefined) return { kind: "denied", text: refusal || "Permission denied", stop };
  if (!asks && why === undefined) return { kind: "go", args };
  const text = secrets.hide(show(parsed.args));
  // Sessions that began under 0.1.0 do not say what the person was shown.
  if (approved && (shown === undefined || shown === hash(text))) return { kind: "go", args };
  if (kept.size < MAX_AWAITED) awaited.set(tool, kept.set(key, args));
  return { kind: "needs_approval", args: text, seconds, why };
}

/** As JSON, with nothing left out that a transform may have made. */
function show(args: unknown): string {
  const plain = (_key: string, value: unknown): unknown => {
    if (value instanceof Map || value instanceof Set) return [...value];
    const lost = typeof value === "bigint" || value instanceof RegExp || Number.isNaN(value) || value === Infinity;
    return lost ? String(value) : value;
  };
  return attempt(() => JSON.stringify(args, plain) ?? "null") ?? JSON.stringify(inspect(args, { depth: 10 }));
}
