// A coding agent as the session's loop sees it: a model whose replies are its calls, and tools that give their results.
// Only this file and `RunningAgent` know the stored fields for that. The workflows' side is src/core/session/coding-agent.ts.

import { CurfewError } from "../../src/core/errors.js";
import { hash } from "../../src/core/hash.js";
import { AGENT_UNMETERED } from "../../src/core/limits/stops.js";
import type { AgentUsage, InputOf, ModelOutcome, ToolRun } from "../../src/core/stored/index.js";
import { INTERRUPTED_RESULT } from "../../src/core/transcript.js";
import { addUsage, NO_USAGE, totalTokens } from "../../src/core/usage.js";
import type { AgentCall } from "../agents/calls.js";
import { checkDemands, isMetered } from "../agents/launch.js";
import { firstUnread } from "../agents/prompts.js";
import type { RunningAgent } from "../agents/running-agent.js";
import { callerId } from "../common/lifetimes.js";
import { tariffOf } from "../model/prices.js";
import { noPrice } from "../worker/budgets.js";
import type { Resources } from "../worker/resources.js";
import { counted } from "./metrics.js";
import type { ToolAttempt } from "./policy.js";
import type { AgentTurn } from "./start-agent.js";

/** What a budget sets aside for an agent's call, until it has seen one. */
const LIKELY = { tariff: tariffOf({ name: "", sellers: [] }, { input: 3, output: 15 }, 200_000), tokens: () => 20_000 };

/** Lets the agent work until it makes a call or ends its turn. */
export async function askAgent(resources: Resources, turn: AgentTurn): Promise<ModelOutcome> {
  const { agent, integrations, call, setup, entries, signal } = turn;
  const { key } = call.transcript;
  // A session with no file has no tools unless it lists some, which says nothing of an agent's own.
  const tools = setup.tools === "all" || (!setup.file && setup.tools.length === 0) ? undefined : setup.tools;
  checkDemands(agent, { limits: call.priced || call.metered, tools }, integrations);
  if (entries.slice(firstUnread(entries)).some((entry) => entry.role === "user" && entry.attachments)) {
    const advice = "Put the files in its working folder, and name them in the prompt.";
    throw new CurfewError(`curfew cannot pass "attachments" to ${agent.quirks.title}. ${advice}`);
  }

  let running = resources.agents.get(key);
  if (!running?.conversation.alive) {
    const { startAgent } = await import("./start-agent.js");
    running = await startAgent(resources, turn, tools !== undefined);
  }
  const model = { ...LIKELY.tariff, id: agent.id };
  const paid = { budgets: call.budgets, session: callerId(), model, inputTokens: LIKELY.tokens, signal };
  const work = async () => counted(resources, agent.quirks.title, await step(turn, running));
  const [outcome, queue] = await Promise.all([resources.budgets.spend(paid, work), resources.ownQueue()]);
  if ("entry" in outcome) resources.transcripts.put(key, outcome.entry);
  const worker = call.first ? { ...(await resources.facts()), hostBound: true, priced: isMetered(agent) } : undefined;
  return { ...outcome, worker, agent: { queue, metered: isMetered(agent) } };
}

async function step(turn: AgentTurn, running: RunningAgent): Promise<ModelOutcome> {
  const { agent, integrations, call } = turn;
  const { leave, ...outcome } = await running.next(turn);
  const [{ meter }, { hooked }] = [running.conversation, running.conversation.tracker];
  const used = meter.take(leave);
  meter.last = { ...used, after: totalTokens(call.progress.usage) };
  // opencode tells nothing of a model call whose tool was refused.
  const blind =
    used.usage.estimated && totalTokens(used.usage) === 0 && (!hooked || call.progress.counters.iterations > 5);
  const silent = outcome.kind === "reply" && outcome.entry.calls.length > 0 && !outcome.sameReply && blind;
  // A `budget_usd` is looked at between steps, by when some agents have reported a cost of their own.
  const budgeted = !agent.quirks.reportsCost && integrations.served?.plan.files.some(({ budget }) => budget?.enforce);
  const unpriced = (call.priced || budgeted) && meter.unpriced !== undefined && noPrice(meter.unpriced || agent.id);
  const message = silent && (call.priced || call.metered) ? AGENT_UNMETERED : unpriced;
  if (message) return { kind: "fault", fault: "fatal", message, halts: true, ...used };
  return { ...outcome, ...used };
}

/** Ends a session's agent, and gives what it had consumed since the session last heard. */
export async function endAgent(resources: Resources, input: InputOf<"curfewEndAgent">): Promise<AgentUsage> {
  const { conversation } = resources.agents.get(input.key) ?? {};
  if (!conversation) return { usage: NO_USAGE, modelCalls: 0 };
  await conversation.close();
  const used = counted(resources, conversation.agent.quirks.title, conversation.tracker.count().takeLast());
  await resources.budgets.charge(input.budgets ?? [], used.usage.cost_usd);
  // The stop may have overtaken the last outcome.
  const { last } = conversation.meter;
  if (last?.after !== input.tokens || totalTokens(last.usage) === 0) return used;
  return { usage: addUsage(used.usage, last.usage), modelCalls: used.modelCalls + last.modelCalls };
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
  const { start, servers } = running.conversation.options;
  const args = secrets.hide(JSON.stringify(call.args));
  const { by, always = false } = call.asking ?? {};
  // An unknown agent's call that says nothing of what it does may be any of those that are listed.
  const unknown = call.kind === "other" && !tool.includes("__") && registry.held(servers.keys()).length > 0;
  const routine = by === "hook" || (start.isRoutine?.({ tool: call.tool(servers.keys()), args, always }) ?? !unknown);
  // What its hook has let through needs no second approval.
  if (routine && by === "request" && call.hooked) return undefined;
  const names = tool === "edit_file" ? [tool, "write_file"] : [tool];
  // Codex takes a patch from a command too.
  if (/\bapply_patch\b/.test(command ?? "")) names.push("edit_file", "write_file");
  const listings = names.map((name) => registry.approval(name, run.file, command));
  const listing = listings.find(({ listed }) => listed) ?? (routine ? undefined : listings[0]);
  if (!listing || (run.approved && run.shown === hash(args))) return undefined;
  const why = routine ? undefined : "Its own rules do not allow this, or it wants to leave its sandbox.";
  return { kind: "needs_approval" as const, args, seconds: listing.seconds, why };
}
