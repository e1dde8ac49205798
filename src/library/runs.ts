import type { Client } from "@temporalio/client";
import { changeRunLimits } from "../client/act.js";
import { requireSameRun } from "../client/identity.js";
import { checkId, checkRun, newId, type RunRequest } from "../client/request.js";
import { needsAttempt, type Recorded, requestAfter, resumable, resumeRun, startRun } from "../client/start.js";
import { CurfewError, orFail } from "../core/errors.js";
import type { Transcript } from "../core/events.js";
import { isFanOut } from "../core/group/fan-out.js";
import type { Json, JsonObject } from "../core/json.js";
import { checkLimits, layerLimits } from "../core/limits/settings.js";
import type { Plan } from "../core/stored/index.js";
import { NO_USAGE } from "../core/usage.js";
import { isRun } from "../history/executions.js";
import { transcriptsOf } from "../readers/transcripts.js";
import { checkOptions } from "../settings/options.js";
import type { Served } from "../settings/served.js";
import { servedOf, type WorkflowFile } from "../spec/workflow-file.js";
import { fromPlain } from "../template/json.js";
import type { Dict } from "../template/values.js";
import { asJson, BaseHandle, refusalOf, type SharedConnection } from "./handle.js";
import { RESUME_OPTIONS, type ResumeOptions, RUN_OPTIONS, type RunOptions } from "./options.js";
import type { RunHandle, RunOutcome } from "./types.js";

export class LibraryRun extends BaseHandle<RunOutcome> implements RunHandle {
  transcript(): Promise<Transcript[]> {
    return this.call((client) => transcriptsOf(client, this.id));
  }

  protected expect({ id, type }: Recorded): void {
    if (!isRun(type)) throw new CurfewError(`"${id}" is a ${type} workflow, not a run of a workflow file.`);
  }

  protected async completed(result: Json, client: Client): Promise<RunOutcome> {
    const { summary } = await this.find(client);
    return { status: "completed", output: result as JsonObject, usage: summary?.usage ?? NO_USAGE };
  }
}

export async function beginRun(
  connection: SharedConnection,
  file: WorkflowFile | string,
  options: RunOptions = {},
): Promise<LibraryRun> {
  const served = typeof file === "string" ? undefined : servedOf(file);
  const id = options?.id ?? newId(typeof file === "string" ? file : file.name);
  return new LibraryRun(connection, String(id), await tryToStart(connection, id, served ?? String(file), options));
}

/** Starts a run, or else gives what is wrong with the options. */
export async function tryToStart(
  connection: SharedConnection,
  id: string,
  workflow: Served | Plan | string,
  options: RunOptions,
) {
  const served = typeof workflow === "object" && "plan" in workflow ? workflow : undefined;
  const request = blankRequest(connection, id, served?.plan ?? (workflow as Plan | string));
  const refusal = refusalOf(() => {
    checkOptions("startWorkflow", RUN_OPTIONS, options);
    checkId(id);
    checkRun(Object.assign(request, givenIn(options)));
  });
  connection.ended.throwIfAborted();
  if (refusal) return refusal;
  if (served) await connection.worker?.serve(served);
  await connection.call((client) => startRun(client, request, options));
  return undefined;
}

export async function resume(
  connection: SharedConnection,
  id: string,
  options: ResumeOptions = {},
): Promise<LibraryRun> {
  const handle = new LibraryRun(connection, id);
  const served = options?.workflow && servedOf(options.workflow);
  return connection.call(async (client) => {
    const earlier = await resumable(client, id);
    const { stored } = earlier;
    const own = isFanOut(stored.curfew?.plan) ? stored.curfew?.plan : stored.workflow;
    const request = blankRequest(connection, id, served?.plan ?? own ?? "");
    const refusal = refusalOf(() => {
      checkOptions("resume", RESUME_OPTIONS, options);
      checkRun(Object.assign(request, requestAfter(earlier, { ...request, ...givenIn(options) })));
    });
    if (refusal) return new LibraryRun(connection, id, refusal);
    const again = needsAttempt(earlier, { ...options, changed: Boolean(served || options.inputs) }, ADVICE);
    if (earlier.open) requireSameRun(id, stored, request);
    if (served) await connection.worker?.serve(served);
    if (earlier.open && options.limits) await changeRunLimits(client, id, options.limits);
    if (again) await resumeRun(client, earlier, request, options);
    return handle;
  });
}

const ADVICE = { steer: "use steer() on its handle.", only: "the option only" };

function blankRequest({ taskQueue, defaults }: SharedConnection, id: string, workflow: Plan | string): RunRequest {
  return { id, taskQueue, defaults, workflow, inputs: new Map() };
}

function givenIn({ inputs = {}, limits = {}, skipGates, sample, reuse }: RunOptions): Partial<RunRequest> {
  checkLimits(limits, "run");
  const plain = asJson(inputs, "The inputs");
  const dict = orFail("The inputs cannot be used", () => fromPlain(plain) as Dict);
  return { inputs: dict, limits: layerLimits(undefined, limits), skipGates, sample, reuse };
}
