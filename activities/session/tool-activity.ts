import { activityInfo } from "@temporalio/activity";
import type { ToolOutcome, ToolRun } from "../../src/core/activities.js";
import type { ToolResult } from "../../src/core/messages.js";
import { INTERRUPTED, type Result } from "../../src/core/transcript.js";
import { cutOutput } from "../tools/output.js";
import { DELEGATE } from "../worker/registry.js";
import type { Resources } from "../worker/resources.js";
import { argumentsOf } from "./answers.js";
import { newEntry } from "./transcripts.js";

export async function runTool(resources: Resources, run: ToolRun, signal: AbortSignal): Promise<ToolOutcome> {
  const { registry, secrets, transcripts } = resources;
  const { call, context = {}, idempotencyKey } = run;
  const { tools, output } = await registry.toolbox(run, [call.tool]);
  const finish = async (result: ToolResult): Promise<ToolOutcome> => {
    // Secrets go first, so that the cut neither splits one nor spills one.
    const text = await cutOutput(secrets.hide(result.text), output);
    const entry = newEntry<Result>(run.n, { role: "tool", call: call.id, tool: call.tool, ...result, text });
    transcripts.put(run.key, entry);
    return { kind: "result", entry };
  };

  const tool = tools.get(call.tool);
  if (!tool)
    return finish({ text: `Error: the tool "${call.tool}" is not available just now.`, error: true, denied: false });
  const args = argumentsOf(call, tool) ?? {};
  // The worker that offered the tool may have taken it to be safe to repeat, where this one does not.
  if (tool.effect === "once" && activityInfo().attempt > 1) {
    return finish({ text: INTERRUPTED, error: true, denied: false });
  }
  if (!run.approved) {
    const { listed, seconds } = registry.approval(call.tool, run.file);
    if (listed || (await tool.needsApproval?.(args, context))) {
      return { kind: "needs_approval", args: JSON.stringify(args), seconds };
    }
  }
  if (tool === DELEGATE && typeof args.prompt === "string" && args.prompt.trim())
    return { kind: "delegate", prompt: args.prompt, maxChars: output.enabled ? output.maxChars : undefined };
  signal.throwIfAborted();
  const work = () => tool.run(args, { signal, context, idempotencyKey });
  return finish(await (resources.tracer?.tool(call, work) ?? work()));
}
