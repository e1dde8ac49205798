// Which coding agent a session is on: its own, or one of its `fallback_models` while that is away.
import type { ModelOutcome } from "../../src/core/stored/index.js";
import { NO_USAGE } from "../../src/core/usage.js";
import type { ProviderProblem } from "../model/availability.js";
import type { Resources } from "../worker/resources.js";
import { askAgent } from "./coding-agent.js";
import { credited, waiting } from "./fallbacks.js";
import { requireAllowed } from "./policy.js";
import type { AgentTurn } from "./start-agent.js";

/** A shorter wait is sat out. An agent that has named no time is left alone for this long. */
const AWAY_MS = 60_000;

/** How much longer an agent that could not work is left alone, so that a fan-out's later items need not try it. */
const awayMs = (problem?: ProviderProblem): number =>
  problem ? Math.max(0, (problem.until ?? problem.since + AWAY_MS) - Date.now()) : 0;

export async function askAgents(resources: Resources, turn: AgentTurn): Promise<ModelOutcome> {
  const { agents, policy, registry } = resources;
  const { integrations, setup, call } = turn;
  const seenOf = ({ id, command, env }: AgentTurn["agent"]) => integrations.models.availabilityOf(id, command, env);
  const all = [undefined, ...(setup.fallbacks ?? [])].flatMap((name) => {
    const agent = name === undefined ? turn.agent : integrations.agentNamed(name);
    if (agent) requireAllowed(policy, agent.id, agent.id);
    else registry.warnOnce(`"${name}" under fallback_models is no coding agent, so it cannot stand in for one.`);
    return agent ? { name, agent, seen: seenOf(agent) } : [];
  });
  const running = agents.get(call.transcript.key);
  const last = all.filter(({ name }) => name === (running ?? setup).standIn?.name);
  const present = [...last, ...all].find(({ seen }) => running || awayMs(seen.problem) === 0);
  const { name, agent = turn.agent } = present ?? last[0] ?? {};
  const why = setup.standIn?.why ?? seenOf(turn.agent).problem?.message ?? "";
  const asked = await askAgent(resources, { ...turn, agent, standIn: name ? { name, why } : undefined });
  if (all.length === 1) return asked;
  const outcome = credited(asked, agent.id, name && why);
  const { away, ms = Infinity } = outcome.kind === "wait" ? outcome : {};
  const message = outcome.kind === "fault" && outcome.halts ? outcome.message : away?.message;
  if (!message || (away?.named && ms < AWAY_MS)) return outcome;
  const since = Date.now();
  seenOf(agent).problem = { cause: away?.cause ?? "quota", message, since, until: away?.named && since + ms };
  // Another takes over if it is there, or else is waited for if it will be back sooner.
  const [other] = all
    .flatMap((each) => (each.name === name ? [] : { problem: each.seen.problem, ms: awayMs(each.seen.problem) }))
    .filter((each) => each.ms === 0 || (each.ms < ms && each.problem?.cause !== "quota"))
    .sort((a, b) => a.ms - b.ms);
  if (!other) return outcome;
  const next = other.problem && other.ms > 0 ? waiting(other.problem, other.ms).outcome : { kind: "counted" as const };
  await agents.get(call.transcript.key)?.conversation.close();
  agents.delete(call.transcript.key);
  const { usage = NO_USAGE, modelCalls, agent: facts, worker } = outcome;
  return { ...next, usage, modelCalls, agent: facts, worker };
}
