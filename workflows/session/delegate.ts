import { CancellationScope, defineSignal, executeChild, setHandler, workflowInfo } from "@temporalio/workflow";
import { failureOf } from "../../src/core/failure.js";
import type { GuardState } from "../../src/core/guards/index.js";
import type { Limits } from "../../src/core/limits.js";
import type { ToolResult } from "../../src/core/messages.js";
import type { Question } from "../../src/core/questions.js";
import type { SessionResult } from "../../src/core/session.js";
import { clip } from "../../src/core/text.js";
import { addUsage, addUsd, totalTokens, type Usage } from "../../src/core/usage.js";
import { childId } from "../common/ids.js";
import { code, searchAttributes, summary } from "../common/visibility.js";
import type { Session } from "./session.js";
import type { StoredInput } from "./state.js";

/** What a sub-agent tells its parent. It is a signal, since a cancelled workflow has neither result nor details. */
export type Report = { questions: Question[] } | { usage: Usage; denials: GuardState["denials"] };

export const reportSignal = defineSignal<[from: string, Report]>("curfewReport");

async function takeReport(session: Session, report: Report): Promise<void> {
  const { state } = session;
  if ("questions" in report) await session.relay(report.questions);
  else {
    state.usage = addUsage(state.usage, report.usage);
    state.guards = { ...state.guards, denials: report.denials };
  }
}

/** Runs a sub-agent as a child workflow, and gives its answer or why it has none. */
export async function delegate(session: Session, prompt: string, maxChars?: number): Promise<ToolResult> {
  const { state, options, input } = session;
  const limits = limitsLeft(session);
  if (!limits) return { text: "No time or budget is left for a sub-agent.", error: true, denied: false };
  const { file, agent, provider, effort, folder, allTools, retry } = options;
  const child: StoredInput = {
    prompt,
    system: input.system,
    model: input.model,
    tools: input.tools,
    context: input.context,
    limits,
    curfew: {
      ...state.lineage,
      file,
      agent,
      provider,
      effort,
      folder,
      allTools,
      retry,
      depth: (options.depth ?? 0) + 1,
      denials: state.guards.denials,
    },
  };
  const workflowId = childId(`delegate/${++state.delegations}`);
  setHandler(reportSignal, async (from, report) => {
    // An error in a handler would leave the workflow retrying for ever.
    if (from === workflowId) await takeReport(session, report).catch(() => undefined);
  });
  const start = (): Promise<SessionResult> =>
    executeChild("agentSession", {
      workflowId,
      args: [child],
      parentClosePolicy: "REQUEST_CANCEL",
      workflowTaskTimeout: workflowInfo().taskTimeoutMs,
      staticSummary: summary(`sub-agent: ${code(prompt, 100)}`),
      searchAttributes: searchAttributes(state.lineage, { CurfewFile: file?.name, CurfewAgent: agent }),
    });
  try {
    const { output } = await session.doing(`the work of the sub-agent ${workflowId}`, start);
    return { text: cut(String(output), maxChars), denied: false };
  } catch (error) {
    if (CancellationScope.current().consideredCancelled) throw error;
    const { message, last_text } = failureOf(error);
    const partial = last_text ? `\n\nIts last words: ${last_text}` : "";
    return { text: `The sub-agent did not finish. ${message}${partial}`, error: true, denied: false };
  } finally {
    setHandler(reportSignal, undefined);
    // It may have been cancelled while it waited for a person.
    await session.relay([]);
  }
}

function cut(text: string, maxChars = Number.POSITIVE_INFINITY): string {
  if (text.length <= maxChars) return text;
  return `${clip(text, maxChars)}\n\n[Output truncated: these are the first ${maxChars} of ${text.length} characters.]`;
}

/** The parent's limits, less what it has used. Undefined if one of them is used up. */
function limitsLeft({ state: { limits, usage }, clock }: Session): Limits | undefined {
  const { max_session_tokens: tokens, max_session_usd: usd } = limits;
  const left = {
    max_session_seconds: Math.floor(clock.leftMs) / 1000,
    max_session_tokens: tokens === null ? null : tokens - totalTokens(usage),
    max_session_usd: usd === null ? null : addUsd(usd, -usage.cost_usd),
  };
  if (Object.values(left).some((amount) => amount !== null && amount <= 0)) return undefined;
  // A stuck sub-agent is its parent's to deal with, and only the parent asks a person.
  return { ...limits, ...left, on_stuck: "stop" };
}
