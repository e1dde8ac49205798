import { inspect } from "node:util";
import { attempt } from "../../src/core/errors.js";
import { hash } from "../../src/core/hash.js";
import type { JsonObject } from "../../src/core/json.js";
import type { ToolOutcome } from "../../src/core/stored/index.js";
import type { RunnableTool } from "../../src/tools/types.js";
import { judgeCall, type ToolAttempt } from "./policy.js";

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
