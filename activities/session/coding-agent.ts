// A coding agent as the session's loop sees it: a model whose replies are its calls, and tools that give their results.
// No other activity knows the stored fields for that. The workflows' side is src/core/session/coding-agent.ts.

import { CurfewError } from "../../src/core/errors.js";
import { hash } from "../../src/core/hash.js";
import type { Entry, ModelOutcome, Reply, Setup, ToolRun } from "../../src/core/stored/index.js";
import { INTERRUPTED_RESULT } from "../../src/core/transcript.js";
import type { AgentCall } from "../agents/calls.js";
import { checkDemands } from "../agents/launch.js";
import { ANSWER_AS_JSON, firstUnread } from "../agents/prompts.js";
import type { AgentEvent, RunningAgent } from "../agents/running-agent.js";
import type { Secrets } from "../common/secrets.js";
import { judge } from "../model/answers.js";
import type { Resources } from "../worker/resources.js";
import { newEntry } from "../worker/transcripts.js";
import type { ToolAttempt } from "./policy.js";
import type { AgentTurn } from "./start-agent.js";

/** Lets the agent work until it makes a call or ends its turn. */
export async function askAgent(resources: Resources, turn: AgentTurn): Promise<ModelOutcome> {
  const { agent, integrations, call, setup, entries, signal } = turn;
  const { key } = call.transcript;
  // A session with no file has no tools unless it lists some, which says nothing of an agent's own.
  const tools = setup.tools === "all" || (!setup.file && setup.tools.length === 0) ? undefined : setup.tools;
  const { mcpServers: servers } = integrations.settings.tools;
  const { confine } = integrations;
  checkDemands(agent, { limitsDollars: call.priced, limitsTokens: call.metered, tools, servers, confine });
  if (entries.slice(firstUnread(entries)).some((entry) => entry.role === "user" && entry.attachments)) {
    const advice = "Put the files in its working folder, and name them in the prompt.";
    throw new CurfewError(`curfew cannot pass "attachments" to ${agent.quirks.title}. ${advice}`);
  }

  let running = resources.agents.get(key);
  if (!running?.conversation.alive) {
    const { startAgent } = await import("./start-agent.js");
    running = await startAgent(resources, turn, tools !== undefined);
  }
  const next = running.next(call, setup, entries, signal).then((event) => outcomeOf(resources, turn, running, event));
  const [outcome, queue] = await Promise.all([next, resources.ownQueue()]);
  if ("entry" in outcome) resources.transcripts.put(key, outcome.entry);
  const worker = call.first ? { ...(await resources.facts()), hostBound: true, priced: false } : undefined;
  return { ...outcome, worker, agent: { queue, metered: agent.quirks.reportsTokens === true } };
}

function outcomeOf({ secrets }: Resources, turn: AgentTurn, running: RunningAgent, event: AgentEvent): ModelOutcome {
  const n = turn.call.transcript.count;
  switch (event.kind) {
    case "began": {
      const { n: _n, id: _id, ...setup } = turn.setup as Entry<Setup>;
      return { kind: "opened", entry: newEntry(n, { ...setup, conversation: event.conversation }) };
    }
    case "called": {
      const { id, call, text, beside, usage } = event;
      const planned = {
        id,
        tool: call.tool(running.conversation.options.servers.keys()),
        args: JSON.stringify(call.args),
        effect: call.readOnly ? ("read" as const) : ("once" as const),
        ...(!call.asking && { watched: true as const }),
      };
      const content: Reply = secrets.hideWhole({ role: "assistant", text, calls: [planned] });
      return { kind: "reply", entry: newEntry(n, content), usage, ...(beside && { sameReply: true }) };
    }
    case "ended":
      return answerOf(secrets, turn, event);
    case "failed":
      return event.outcome;
  }
}

function answerOf(secrets: Secrets, turn: AgentTurn, { end, usage }: AgentEvent & { kind: "ended" }): ModelOutcome {
  const { agent, call, setup, entries } = turn;
  const { text, repeated } = secrets.hideWhole({ repeated: undefined, ...end });
  const stop = "stop" in end ? end.stop : "runaway";
  const finish = ({ end_turn: "complete", max_tokens: "length", runaway: "runaway" } as const)[stop as "end_turn"];
  if (!finish) {
    const words = text.trim() && ` It said: ${text.slice(-600)}`;
    const message = `${agent.quirks.title} gave up by itself (${stop}).${words}`.toWellFormed();
    return { kind: "fault", fault: "fatal", message, usage };
  }
  const message = { role: "assistant" as const, text: repeated ? "…" : text, calls: [] };
  // Some agents end in silence after their work.
  const worked = entries.some((entry) => entry.role === "tool");
  const { answer, fault } = judge({ message, finish, reason: repeated }, new Map(), setup.output, worked);
  if (fault) fault.text = fault.text.replace(/(Give your answer by calling|Call) final_result.*/, ANSWER_AS_JSON);
  return { kind: "reply", entry: newEntry<Reply>(call.transcript.count, message), usage, answer, fault };
}

/** For a call that an agent runs itself, and no other: its result, or the question that a person must answer first. */
export async function awaitAgentCall({ resources, run, signal }: ToolAttempt) {
  if (!run.byAgent) return undefined;
  const { output } = await resources.registry.toolbox({ file: run.file }, []);
  const running = resources.agents.get(run.key);
  const got = await running?.result(run.call.id, (call) => questionFor(resources, run, running, call), signal);
  if (got && "kind" in got) return got;
  if (running && got) {
    if (got.error) running.failed();
    await resources.envFiles.learn(running.conversation.options.folder, got.text, run.call.args);
  }
  return { kind: "done" as const, result: got ?? INTERRUPTED_RESULT, output: { ...output, spillToFile: false } };
}

function questionFor({ registry, secrets }: Resources, run: ToolRun, running: RunningAgent, call: AgentCall) {
  const { tool } = run.call;
  const command = tool === "shell" ? String(call.args.command) : undefined;
  // A call that says nothing of what it does may be any of those that are listed.
  const unknown = call.kind === "other" && !tool.includes("__") && running.conversation.options.asking;
  const names = tool === "edit_file" ? [tool, "write_file"] : [tool];
  const listings = names.map((name) => registry.approval(name, run.file, command));
  const listing = listings.find(({ listed }) => listed) ?? (unknown ? listings[0] : undefined);
  const args = secrets.hide(JSON.stringify(call.args));
  if (!listing || (run.approved && run.shown === hash(args))) return undefined;
  return { kind: "needs_approval" as const, args, seconds: listing.seconds };
}
