// Every export here is a workflow type. Each workflow evaluates the modules that it imports anew, so each type loads
// only its own code: a session never pays for the template language.
import type { Json, JsonObject } from "../src/core/json.js";
import type { RunInput } from "../src/core/stored/run.js";
import type * as stored from "../src/core/stored/session.js";
import { announced } from "./common/metrics.js";

/** The type of `agentSession` where the input's `output` describes an `Output`. */
export type AgentSession<Output = Json> = (
  input: Omit<stored.SessionInput, "tools"> & { tools?: readonly string[] },
) => Promise<stored.SessionResult<Output>>;

/** One guarded agent session. */
export async function agentSession(input: stored.SessionInput): Promise<stored.SessionResult> {
  const { runSession } = await import(/* webpackMode: "eager" */ "./session.js");
  return announced(runSession(input), (input as stored.StoredSessionInput | undefined)?.curfew?.agent);
}

/** One guarded session for each item, each of which fails on its own. */
export async function agentForEach<Output = { result: string }>(input: stored.ForEachInput) {
  const { runFanOut } = await import(/* webpackMode: "eager" */ "./run.js");
  return announced(runFanOut(input), "agentForEach") as unknown as stored.ForEachResult<Output>;
}

/** Runs a workflow file that the worker serves, and gives its output. */
export async function curfewRun(input: RunInput): Promise<JsonObject> {
  // The caller gets the JSON that this raw payload holds.
  const { runFile } = await import(/* webpackMode: "eager" */ "./run.js");
  return announced(runFile(input), input?.workflow) as unknown as JsonObject;
}

/** Only a run starts it. It is exported so that workers register it. */
export async function curfewSubworkflow(input: never, ...more: never[]): Promise<unknown> {
  const { runSubworkflow } = await import(/* webpackMode: "eager" */ "./run.js");
  return announced(runSubworkflow(input, more));
}

/** Only a run starts it. It is exported so that workers register it. */
export async function curfewGroup(input: never, ...more: []): Promise<unknown> {
  const { runGroup } = await import(/* webpackMode: "eager" */ "./for-each.js");
  return announced(runGroup(input, more));
}

/** Only a group starts it. It is exported so that workers register it. */
export async function curfewItem(input: never): Promise<unknown> {
  const { runItem } = await import(/* webpackMode: "eager" */ "./item.js");
  return announced(runItem(input));
}

/** Only a run starts it. It is exported so that workers register it. */
export async function curfewBudget(input: never): Promise<Json> {
  return (await import(/* webpackMode: "eager" */ "./budget.js")).keepBudget(input);
}

/** Only a run starts it. It is exported so that workers register it. */
export async function curfewNotifier(input: never): Promise<void> {
  return (await import(/* webpackMode: "eager" */ "./notifier.js")).keepNotifying(input);
}
