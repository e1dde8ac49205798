// Which coding agent a session is on: its own, or one of its `fallback_models` while that is away.
import type { ModelOutcome } from "../../src/core/stored/index.js";
import { NO_USAGE } from "../../src/core/usage.js";
import type { Resources } from "../worker/resources.js";
import { askAgent } from "./coding-agent.js";
import { credited } from "./fallbacks.js";
import { requireAllowed } from "./policy.js";
import type { AgentTurn } from "./start-agent.js";

/** A shorter wait is sat out. An agent that has named no time is left alone for this long. */
const AWAY_MS = 60_000;

/** Why each agent could last not work, and until when. So a fan-out's later items need not try it. */
const absences = new Map<string, { outcome: ModelOutcome; message: string; until: number }>();

export async function askAgents(resources: Resources, turn: AgentTurn): Promise<ModelOutcome> {
  const { agents, policy, registry } = resources;
  const { integrations, setup, call } = turn;
  const keyOf = ({ id, command, env }: AgentTurn["agent"]) => JSON.stringify([id, command, env]);
  const all = [undefined, ...(setup.fallbacks ?? [])].flatMap((name) => {
    const agent = name === undefined ? turn.agent : integrations.agentNamed(name);
    if (agent) requireAllowed(policy, agent.id, agent.id);
    else registry.warnOnce(`"${name}" under fallback_models is no coding agent, so it cannot stand in for one.`);
    const away = agent && absences.get(keyOf(agent));
    return agent ? { name, agent, away: away && away.until > Date.now() ? away : undefined } : [];
  });
  const running = agents.get(call.transcript.key);
  const last = all.filter(({ name }) => name === (running ?? setup).standIn?.name);
  const { name, agent = turn.agent } = [...last, ...all].find(({ away }) => running || !away) ?? last[0] ?? {};
  const why = setup.standIn?.why ?? absences.get(keyOf(turn.agent))?.message ?? "";
  const asked = await askAgent(resources, { ...turn, agent, standIn: name ? { name, why } : undefined });
  if (all.length === 1) return asked;
  const outcome = credited(asked, agent.id, name && why);
  const { away, ms = Infinity } = outcome.kind === "wait" ? outcome : {};
  const message = outcome.kind === "fault" && outcome.halts ? outcome.message : away?.message;
  if (!message || (away?.named && ms < AWAY_MS)) return outcome;
  absences.set(keyOf(agent), { outcome, message, until: Date.now() + (away?.named ? ms : AWAY_MS) });
  // Another takes over if it is there, or else is waited for if it will be back sooner.
  const waits = all.flatMap(({ name: other, away }): ModelOutcome[] => {
    if (other === name || away?.outcome.kind === "fault") return [];
    return [away ? ({ ...away.outcome, ms: away.until - Date.now() } as ModelOutcome) : { kind: "counted" }];
  });
  const msOf = (each: ModelOutcome) => (each.kind === "wait" ? each.ms : 0);
  const [next] = waits.filter((each) => msOf(each) < ms).sort((a, b) => msOf(a) - msOf(b));
  if (!next) return outcome;
  await agents.get(call.transcript.key)?.conversation.close();
  agents.delete(call.transcript.key);
  const { usage = NO_USAGE, modelCalls, agent: facts, worker } = outcome;
  return { ...next, usage, modelCalls, agent: facts, worker };
}
