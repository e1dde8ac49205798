import { activityInfo } from "@temporalio/activity";
import { sifted } from "../../src/core/attachments.js";
import { isObject } from "../../src/core/json.js";
import type { PassedOn, Result, ToolOutcome, ToolResult, ToolRun } from "../../src/core/stored/index.js";
import { endsOf } from "../../src/core/text.js";
import { callOutcome, INTERRUPTED } from "../../src/core/transcript.js";
import type { ToolOutput } from "../../src/settings/served.js";
import { INTEGER_MARK } from "../../src/system/long-integers.js";
import { safe } from "../../src/system/safe.js";
import { resultOf } from "../../src/tools/define.js";
import { newEntry } from "../common/entries.js";
import { callerId } from "../common/lifetimes.js";
import { MASK_IN_CALL } from "../common/secrets.js";
import { argumentsOf } from "../model/answers.js";
import { waitFor } from "../tools/mcp/backoff.js";
import { cutOutput, withSpills } from "../tools/output.js";
import { DELEGATE } from "../worker/registry.js";
import type { Resources } from "../worker/resources.js";
import { confirmTask } from "../worker/task.js";
import { awaitAgentCall } from "./coding-agent.js";
import { pastOf } from "./past.js";
import { approvalFor, recordCall, type ToolAttempt } from "./policy.js";
import { passOn } from "./rollout.js";

/** A call's result, before it is cut and masked. A `partial` text lacks its middle already. */
interface CallDone {
  kind: "done";
  result: ToolResult & Pick<Result, "stop" | "ran"> & { partial?: boolean };
  output: ToolOutput;
}

export async function runTool(attempt: ToolAttempt): Promise<ToolOutcome | PassedOn> {
  const outcome = (await awaitAgentCall(attempt)) ?? (await execute(attempt));
  if (outcome.kind === "needs_approval") await recordCall(attempt, "asked");
  return outcome.kind === "done" ? record(attempt, outcome) : outcome;
}

async function execute(attempt: ToolAttempt): Promise<CallDone | ToolOutcome | PassedOn> {
  const { resources, run, signal } = attempt;
  const { registry, secrets, envFiles } = resources;
  const { call, context = {}, idempotencyKey, masked, deadline, states, waitedMs, ended } = run;
  const { tools, output, servers, places } = await registry.toolbox(run, [call.tool], { deadline });
  const finish = (result: CallDone["result"]): CallDone => ({ kind: "done", result, output });
  const refuse = (text: string) => finish({ text, error: true, denied: false });
  if (ended)
    return finish("error" in ended ? { text: ended.error, error: true, denied: ended.denied } : resultOf(ended.value));

  const tool = tools.get(call.tool);
  const [starting] = servers.flatMap(({ name, away }) => (away && waitFor(name, away, run)) || []);
  if (!tool && starting) return { kind: "wait", server: secrets.hide(starting) };
  if (!tool)
    return (
      (await passOn(resources, run, signal)) ?? refuse(`Error: the tool "${call.tool}" is not available just now.`)
    );
  // The worker that offered the tool may have taken it to be safe to repeat, where this one does not.
  if (tool.effect === "once" && activityInfo().attempt > 1) return refuse(INTERRUPTED);
  if (masked && tool.effect !== "read" && !tool.keepsSecrets && tool !== DELEGATE) return refuse(MASK_IN_CALL);
  const approval = await approvalFor(attempt, tool, argumentsOf(call, tool) ?? {});
  if (approval.kind === "needs_approval") return approval;
  if (approval.kind === "denied")
    return finish({ text: approval.text, error: true, denied: true, stop: approval.stop });
  const { args } = approval;
  await recordCall(attempt, "started");
  signal.throwIfAborted();
  if (tool === DELEGATE && typeof args.prompt === "string" && args.prompt.trim())
    return { kind: "delegate", prompt: args.prompt, maxChars: output.enabled ? output.maxChars : undefined };
  const handOver = run.heeds && (await tool.handOver?.(args));
  if (handOver) return handOver;
  await confirmTask(resources.client(), signal);
  const owner = resources.lifetimes.ownerOf(run);
  const onThrow = (error: unknown) => logThrown(resources, tool.name, error);
  const exact = (tool.takesMarks && argumentsOf(call, tool, INTEGER_MARK)) || args;
  const past = pastOf(resources, run);
  const work = () =>
    tool.run(exact, { signal, context, idempotencyKey, masked, deadline, states, past, waitedMs, owner, onThrow });
  const traced = () => resources.tracer?.tool(call, work) ?? work();
  const started = Date.now();
  const learn = (text = "") => Promise.all(places.map(({ folder }) => envFiles.learn(folder, text, call.args)));
  // A file tool notes what it saw with the secrets left out, so it must know them first.
  if (tool.hostBound && !tool.tends) await learn();
  const { wait, ...result } = await withSpills(call.args, output, spillsOf(resources, run), traced);
  await learn(result.text);
  if (wait) return { kind: "wait", server: secrets.hide(wait) };
  if (tool.tends && result.error)
    for (const place of places) registry.warnOfWithheld({ ...place, secrets: secrets.all });
  // Only the shell tends commands.
  return finish(tool.tends ? { ...result, ran: [started, Date.now()] } : result);
}

/** Makes the result's entry in the transcript. */
async function record(attempt: ToolAttempt, { result: done, output }: CallDone): Promise<ToolOutcome> {
  const { resources, run } = attempt;
  const { partial, ...given } = done;
  const result = sifted(given, run.room);
  // Secrets go first, so that the cut neither splits one nor spills one.
  const hidden = resources.secrets.hide(result.text);
  const text = await cutOutput(hidden, output, spillsOf(resources, run), partial);
  const [{ id: call, tool }, masked] = [run.call, hidden !== result.text && { masked: true as const }];
  const entry = newEntry<Result>(run.n, { role: "tool", call, tool, ...result, text, ...masked });
  resources.transcripts.put(run.key, entry);
  await recordCall(attempt, callOutcome(entry), text);
  return { kind: "result", entry };
}

function spillsOf({ client, home }: Resources, run: ToolRun) {
  const { namespace, loadedDataConverter } = client().options;
  const context = { type: "workflow", namespace, workflowId: run.root ?? callerId() } as const;
  return { home, codecs: loadedDataConverter.payloadCodecs, context };
}

const MAX_STACK = 4000;
const MAX_CAUSES = 3;

/** The stacks of an error and its causes. Other fields are left out, since they may hold a request's headers. */
function stacksOf(error: unknown, causes: number): string[] {
  if (!(error instanceof Error)) return [isObject(error) ? "an object that is no Error" : String(error)];
  const more = error.cause !== undefined && causes > 0 ? stacksOf(error.cause, causes - 1) : [];
  return [error.stack || String(error), ...more];
}

/** Tells the operator what a tool threw, on one line, so that no message can pass for an entry of the log. */
function logThrown({ secrets, warn }: Resources, tool: string, error: unknown): void {
  // A secret may hold a control character, or be split by one.
  const clean = (text: string): string => secrets.hide(safe(secrets.hideWhole(text))).replace(/\s+/g, " ");
  const stacks = stacksOf(error, MAX_CAUSES).map((stack) => endsOf(clean(stack), MAX_STACK).join(" … "));
  const session = clean(callerId());
  warn(`The tool "${tool}" threw in the session "${session}": ${stacks.join(" Caused by ")}`);
}
