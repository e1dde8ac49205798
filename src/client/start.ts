import { type Client, WorkflowExecutionAlreadyStartedError, type WorkflowStartOptions } from "@temporalio/client";
import { CurfewError } from "../core/errors.js";
import { asRunInput, FAN_OUT, isFanOut } from "../core/group/fan-out.js";
import { sealOf } from "../core/hash.js";
import { defined } from "../core/json.js";
import { layerLimits } from "../core/limits/settings.js";
import type { Previous, Retrial, RunExtras, RunInput, SessionInput } from "../core/stored/index.js";
import { isRun, latestIds, limitsNow } from "../history/executions.js";
import { HistoryReader } from "../history/reader.js";
import { treeOf } from "../history/tree.js";
import { dumpJson } from "../template/json.js";
import { recordedInputs, requireSameRun, requireSameSession, storedInput } from "./identity.js";
import { checkId, checkRun, type RunRequest } from "./request.js";

const NOT_THE_CALLERS = /^(Curfew[A-Z]|Temporal|BuildIds$|BinaryChecksums$|Batcher)/;

/** A workflow as the server has it. Only a run that has ended has a `summary`. */
export type Recorded = NonNullable<Awaited<ReturnType<typeof recorded>>>;

/** The latest execution with this id, if there is one. */
export async function recorded(client: Client, id: string) {
  const found = await treeOf(client, id).describe();
  return found && { ...found, summary: await found.memo("curfewSummary") };
}

/** Your own memo and search attributes, as Temporal's client takes them. */
export type Labels = Pick<WorkflowStartOptions, "memo" | "typedSearchAttributes">;

/** The memo and the search attributes that a workflow has from whoever started it. */
export async function labelsOf(client: Client, id: string): Promise<Labels> {
  const { memo = {}, typedSearchAttributes } = await client.workflow.getHandle(id).describe();
  return {
    memo: Object.fromEntries(Object.entries(memo).filter(([key]) => !key.startsWith("curfew"))),
    typedSearchAttributes: typedSearchAttributes.getAll().filter(({ key }) => !NOT_THE_CALLERS.test(key.name)),
  };
}

/** `started` is false if the id is taken. `requireSame` then gets that workflow's input, and throws unless it is the same. */
async function startOnce<Input>(
  client: Client,
  type: string,
  options: WorkflowStartOptions,
  requireSame: (earlier: Input) => void,
  { memo, typedSearchAttributes }: Labels = {},
) {
  const { workflowId: id } = options;
  checkId(id);
  try {
    const once = { workflowIdReusePolicy: "REJECT_DUPLICATE" } as const;
    await client.workflow.start(type, { ...once, memo, typedSearchAttributes, ...options });
    return { id, started: true };
  } catch (error) {
    // The server lets one start win, so callers that race are compared like any others.
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    const node = treeOf(client, id);
    const other = await node.find();
    if (other.type !== type)
      throw new CurfewError(`The id "${id}" belongs to a workflow of the type ${other.type}. Choose another.`);
    // A session that has continued as new has its prompt only in its first input.
    requireSame(Object(await node.input()));
    return { id, started: false };
  }
}

/** The caller has checked `input`. */
export function startSession(client: Client, input: SessionInput, taskQueue: string, id: string, labels?: Labels) {
  // A session's tasks are short, so one that is lost with its worker can be given up on soon.
  const options: WorkflowStartOptions = { workflowId: id, taskQueue, args: [input], workflowTaskTimeout: "5s" };
  const requireSame = (earlier: SessionInput) => requireSameSession(id, earlier, input);
  return startOnce(client, "agentSession", options, requireSame, labels);
}

/** With `resumed`, the id may be that of a closed run. */
export async function startRun(client: Client, request: RunRequest, labels?: Labels, resumed?: RunExtras) {
  checkRun(request);
  const { id, taskQueue, workflow, limits, skipGates, interactive, launch, defaults, keptInputs, sample } = request;
  const [name, plan] = typeof workflow === "string" ? [workflow] : [workflow.files[0].name, workflow];
  const inputs = dumpJson(request.inputs);
  const how = { skipGates, interactive, launch, defaults, keptInputs, sample, reuse: await lenderOf(client, request) };
  const curfew: RunExtras = { plan, inputs, ...how, ...resumed };
  const input = { workflow: name, limits, curfew: { ...curfew, seal: sealOf(curfew) } };
  const reuse = resumed && ({ workflowIdReusePolicy: "ALLOW_DUPLICATE" } as const);
  const asked = { workflow, inputs: recordedInputs(input) };
  const requireSame = (earlier: RunInput) => requireSameRun(id, asRunInput(earlier), asked);
  const options = { workflowId: id, taskQueue, args: [input], ...reuse };
  const started = await startOnce(client, isFanOut(plan) ? FAN_OUT : "curfewRun", options, requireSame, labels);
  return { ...started, reuses: how.reuse?.id };
}

/** The run that the request is to `reuse`. With `last`, a file's first run has none. */
export async function lenderOf(client: Client, { id, workflow, reuse }: RunRequest): Promise<Previous | undefined> {
  const { name, file } = typeof workflow === "string" ? { name: workflow, file: undefined } : workflow.files[0];
  for (const each of reuse === "last" ? await latestIds(client, name) : reuse ? [reuse] : []) {
    const run = await recorded(client, each);
    const stored = run && each !== id && isRun(run.type) ? await storedInput(run) : undefined;
    const path = stored?.curfew?.plan?.files[0].file ?? file;
    if (reuse === "last" && (stored?.workflow !== name || path !== (file ?? path))) continue;
    if (!run || stored?.workflow !== name)
      throw new CurfewError(
        `"${each}" cannot be reused, since this server has no earlier run of "${name}" by that id.`,
      );
    if (run.open) throw new CurfewError(`"${each}" cannot be reused while it is open. Resume it, or cancel it.`);
    return { id: each, runId: run.runId, borrowed: true };
  }
  return undefined;
}

/** The run with this id, if it can be resumed or is still open. Throws, saying why, if not. */
export async function resumable(client: Client, id: string) {
  const run = await recorded(client, id);
  if (!run) throw new CurfewError(`There is no run "${id}": it is unknown to this server, or has expired.`);
  if (!isRun(run.type)) {
    const advice = id.includes("/")
      ? "Resume the run that it is part of."
      : "Go on with a session through its handle's resume(), or continue_from.";
    throw new CurfewError(`"${id}" is not a run of a workflow file. ${advice}`);
  }
  const ending = run.open ? undefined : await new HistoryReader(client).ending(run);
  const failure = ending && "failure" in ending ? ending.failure : undefined;
  if (failure?.type === "WorkflowTerminated")
    throw new CurfewError(`"${id}" cannot be resumed, since a terminate step ended it: ${failure.message}`);
  const stored = await storedInput(run);
  return { ...run, failure, stored, limits: await limitsNow(run, stored.limits) };
}

export type Resumable = Awaited<ReturnType<typeof resumable>>;

/** What a person asks of a resume, besides other inputs, limits or files. */
export interface ResumeChoices {
  /** Only these items are tried again, even if they finished. Each is a key, with or without its group. */
  only?: readonly string[];
  /** These items, which need review, are taken as done. */
  accept?: readonly string[];
  /** Only what is not done is run, though the file has changed. */
  failed?: boolean;
  /** The agents that are tried again read this first. */
  message?: string;
  /** Stopped sessions start again, where they would have gone on with their conversations. */
  fresh?: boolean;
}

/**
 * Whether a resume is to start a new attempt: the run has closed, and something in it failed or has `changed`. Throws
 * if a choice would have no effect. `how` has the caller's own words for steering, and for the option `only`.
 */
export function needsAttempt(
  { id, open, summary, failure }: Resumable,
  { only = [], accept = [], message, changed }: ResumeChoices & { changed: boolean },
  how: { steer: string; only: string },
): boolean {
  const chooses = only.length + accept.length > 0;
  if (open && (chooses || message !== undefined))
    throw new CurfewError(
      `${id} is still open, so nothing in it can be ${accept.length > 0 ? "accepted" : "tried again"} yet. To reach a live item: ${how.steer}`,
    );
  if (open) return false;
  if (accept.length > 0 && only.length === 0 && message !== undefined)
    throw new CurfewError(`No agent of an accepted item would read the message. Name another item with ${how.only}.`);
  if (changed || chooses || summary?.flawed || failure) return true;
  if (message === undefined) return false;
  throw new CurfewError(`Nothing in ${id} failed, so no agent would read the message. Name an item with ${how.only}.`);
}

/** `given`, laid over what the run was started with. */
export function requestAfter({ stored, limits: earlier }: Resumable, given: RunRequest): RunRequest {
  const kept = recordedInputs(stored);
  const { skipGates, launch } = stored.curfew ?? {};
  const limits = layerLimits(earlier, given.limits);
  const inputs = new Map([...kept, ...given.inputs]);
  return { skipGates, launch, ...defined(given), limits, inputs, keptInputs: [...kept.keys()] };
}

/** Finds the items that `only` and `accept` name. If several groups have a key, the items that did not complete are meant. */
export async function retrialOf(client: Client, id: string, choices?: ResumeChoices): Promise<Retrial | undefined> {
  const { only = [], accept = [], message, failed } = choices ?? {};
  if (only.length + accept.length === 0)
    return failed || message !== undefined ? { message, failed: failed ? "all" : undefined } : undefined;
  const { itemsNamed } = await import("../readers/locate.js");
  const { rowsOf } = await import("../readers/report.js");
  const report = await rowsOf(treeOf(client, id), true);
  const chosen = only.flatMap((name) => {
    const items = itemsNamed(report, name);
    const unfinished = items.filter(({ state }) => state !== "completed");
    return unfinished.length > 0 ? unfinished : [items[0]];
  });
  const accepted = accept.flatMap((name) => {
    const items = itemsNamed(report, name);
    const reviewed = items.filter((item) => item.reason === "needs_review" && !chosen.includes(item));
    if (reviewed.length > 0) return reviewed;
    const why = chosen.includes(items[0])
      ? "is also to be tried again"
      : `does not need review (${items[0].reason ?? items[0].state})`;
    throw new CurfewError(`"${name}" cannot be accepted, since it ${why}.`);
  });
  const named = (items: typeof chosen, accept?: true) =>
    items.map(({ group, key }) => ({ group: group ?? "", key, accept }));
  return { message, only: [...named(chosen), ...named(accepted, true)] };
}

/** Starts a closed run again under its id. What it finished is reused. */
export async function resumeRun(client: Client, { id, runId }: Recorded, request: RunRequest, choices?: ResumeChoices) {
  const resumed = {
    previous: { id, runId },
    fresh: choices?.fresh ?? false,
    retry: await retrialOf(client, id, choices),
  };
  return startRun(client, request, await labelsOf(client, id), resumed);
}
