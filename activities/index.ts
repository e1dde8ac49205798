import { ApplicationFailure, activityInfo, CancelledFailure, Context } from "@temporalio/activity";
import { isGrpcServiceError, ServiceError } from "@temporalio/client";
import type { ApplicationFailureOptions } from "@temporalio/common";
import { CurfewError, messageOf, PayloadStoreError, storeFaultIn } from "../src/core/errors.js";
import type { Activities } from "../src/core/stored/index.js";
import { clip } from "../src/core/text.js";
import { readJournal } from "../src/history/journal.js";
import { MissingHistory } from "../src/history/reader.js";
import { checkSchema } from "../src/schema/index.js";
import { mapSome } from "../src/system/wait.js";
import { parseJson, toPlain } from "../src/template/json.js";
import { callerId } from "./common/lifetimes.js";
import { runCheck } from "./session/check-activity.js";
import { endAgent } from "./session/coding-agent.js";
import { loadTranscript } from "./session/load-transcript.js";
import { callModel } from "./session/model-activity.js";
import { runTool } from "./session/tool-activity.js";
import { awaitChild, findChild, windUp } from "./steps/children.js";
import { runMcpStep } from "./steps/mcp-activity.js";
import { notify, post } from "./steps/notify.js";
import { openRun } from "./steps/open-run.js";
import { runScript } from "./steps/script-activity.js";
import { openWorktree, saveWorktree } from "./steps/workspace-activities.js";
import { Heartbeats } from "./worker/heartbeats.js";
import { unmeasured } from "./worker/integrations.js";
import type { Resources } from "./worker/resources.js";
import { untilCancelled } from "./worker/task.js";

export function createActivities(resources: Resources): Activities {
  const { calls, reader, client } = resources;
  const { drafts } = resources.streams;
  const heartbeats = new Heartbeats(resources.heartbeatMs);
  const activity =
    <Input, Output>(work: (input: Input) => Promise<Output>, details?: () => unknown) =>
    (input: Input): Promise<Output> =>
      heartbeats
        .during(Context.current(), () => work(input), details)
        .catch((error) => Promise.reject(asFailure(resources, error)));

  return {
    curfewModel(call) {
      const session = callerId();
      const ask = (signal: AbortSignal) => callModel(resources, call, signal).finally(() => drafts.delete(session));
      return activity(
        () => calls.run(call, ask),
        () => drafts.get(session),
      )(call);
    },
    curfewTool: activity((run) => calls.run(run, (signal) => runTool({ resources, run, signal }))),
    curfewScript: activity((run) =>
      calls.run(run, (signal) => (run.mcp ? runMcpStep : runScript)(resources, run, signal)),
    ),
    curfewRunCheck: activity((run) => calls.run(run, (signal) => runCheck(resources, run, signal))),
    curfewOpenWorktree: activity((opening) => calls.run(opening, (signal) => openWorktree(resources, opening, signal))),
    curfewSaveWorktree: activity((saving) => saveWorktree(resources, saving)),
    curfewOpenRun: activity((input) => openRun(resources, input)),
    curfewUnmeasured: activity((setup) => unmeasured(resources.registry.of(setup.file), setup, [setup.model])),
    curfewEndAgent: activity((input) => endAgent(resources, input)),
    curfewLocate: activity(() => resources.facts()),
    curfewLoadTranscript: activity(({ id, optional }) => loadTranscript(reader(), id, optional)),
    curfewReadJournal: activity(async ({ anyHost, ...previous }) => {
      const journal = await untilCancelled(resources, () => readJournal(reader(), previous));
      return anyHost ? { ...journal, host: undefined } : journal;
    }),
    curfewAwaitChild: activity(({ id }) => awaitChild(resources, id)),
    curfewFindChild: activity((child) => untilCancelled(resources, () => findChild(reader(), child))),
    curfewWindUp: activity(({ ids }) => untilCancelled(resources, () => mapSome(ids, (id) => windUp(reader(), id)))),
    curfewCheck: activity(async ({ schema, value }) => checkSchema(schema, toPlain(parseJson(value)))),
    curfewHalt: activity(async ({ root, cancel }) => {
      const { workflowId = "", runId } = activityInfo().workflowExecution ?? {};
      calls.halt(root, workflowId);
      if (cancel) await client().workflow.getHandle(workflowId, runId).cancel();
    }),
    curfewPost: activity((posted) => post(resources, posted)),
    curfewNotify: activity((delivery) => notify(resources, delivery)),
    curfewRecord: async () => undefined,
  };
}

/** Only trouble in reaching Temporal or the payload store is worth a retry. No message holds a secret. */
function asFailure({ secrets }: Resources, error: unknown): Error {
  if (error instanceof CancelledFailure) return error;
  const message = clip(secrets.hide(storeFaultIn(error) ?? messageOf(error)), 8000).toWellFormed();
  const failure = ApplicationFailure.create({ message, ...classify(error) });
  failure.stack =
    failure.type === "InternalError" && error instanceof Error ? secrets.hide(error.stack)?.toWellFormed() : "";
  return failure;
}

function classify(error: unknown): ApplicationFailureOptions {
  if (error instanceof ApplicationFailure) {
    const [type, nextRetryDelay] = [error.type ?? undefined, error.nextRetryDelay ?? undefined];
    return { type, nonRetryable: Boolean(error.nonRetryable), details: error.details ?? [], nextRetryDelay };
  }
  if (storeFaultIn(error)) return { type: PayloadStoreError.name, nonRetryable: false };
  if (error instanceof CurfewError || error instanceof MissingHistory)
    return { type: "ValidationError", nonRetryable: true };
  const name = error instanceof Error ? error.name : "";
  if (name === "TemplateError") return { type: name, nonRetryable: true };
  const passing = isGrpcServiceError(error) || error instanceof ServiceError || name.startsWith("ExternalStorage");
  return { type: passing ? "ExecutionError" : "InternalError", nonRetryable: !passing };
}
