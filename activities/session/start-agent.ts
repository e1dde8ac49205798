// Starts a session's coding agent on this worker. This loads the protocol's SDK, so import it only when it is needed.
import { CurfewError } from "../../src/core/errors.js";
import type { Setup } from "../../src/core/stored/index.js";
import { Conversation } from "../agents/conversation.js";
import { openHookSocket } from "../agents/hook-socket.js";
import { type Agent, checkProgram, isMetered, settingsOf } from "../agents/launch.js";
import { Meter } from "../agents/meter.js";
import { startProcess } from "../agents/process.js";
import { RunningAgent, type Turn } from "../agents/running-agent.js";
import { callerId } from "../common/lifetimes.js";
import { isWithin } from "../process/fence.js";
import { requireSandbox } from "../process/sandbox.js";
import type { Integrations } from "../worker/integrations.js";
import type { Resources } from "../worker/resources.js";

export interface AgentTurn extends Turn {
  agent: Agent & { id: string };
  standIn?: Setup["standIn"];
  integrations: Integrations;
}

export async function startAgent(resources: Resources, turn: AgentTurn, toolless: boolean): Promise<RunningAgent> {
  const { agents, registry, lifetimes, envFiles } = resources;
  const { agent, integrations, call, setup, signal } = turn;
  const { quirks, model } = agent;
  const { key } = call.transcript;
  await agents.get(key)?.conversation.close();
  if (integrations.confine) await requireSandbox();
  if (setup.check !== undefined) await registry.check(setup.check, setup);
  const place = await integrations.workplace(setup);
  const { folder } = place;
  await envFiles.learn(folder);
  const env = { ...process.env, ...agent.env };
  const reach = { ...place, secrets: resources.secrets.all, own: quirks.keys?.(model, env) };
  const servers: Conversation["options"]["servers"] = toolless ? new Map() : integrations.settings.tools.mcpServers;
  const held = toolless ? [] : registry.held(servers.keys());
  checkProgram(agent, { approvals: held.length > 0, limits: call.priced || call.metered });
  const owner = lifetimes.ownerOf(call);
  const socket = quirks.hook && (await openHookSocket(quirks.hook));
  if (socket) lifetimes.whenClosed(callerId(), socket.close);
  const [user, hook] = [settingsOf(agent, folder, env), socket?.terms ?? { settings: {}, plugin: "" }];
  const [worksIn, confined] = [(path: string) => isWithin(folder, path), place.fence !== undefined];
  const start = quirks.start?.({ user, held, worksIn, confined, toolless, env, hook }) ?? {};
  const why = "It can use that tool without asking. See Permissions in docs/agents.md.";
  if (start.unheld) throw new CurfewError(`needs_approval cannot hold for ${start.unheld} on ${quirks.title}. ${why}`);
  const warn = (message: string) => registry.warnOnce(message);
  if (call.priced && !Object.keys(env).some((name) => /_API_KEY$/.test(name) && reach.own?.test(name)))
    warn(`${quirks.title} has no API key. Its cost is counted at list prices, though a subscription may cover it.`);
  const own = { ...start.env, ...(model && quirks.modelVariable && { [quirks.modelVariable]: model }) };
  signal.throwIfAborted();
  const terms = { ...reach, needed: socket?.paths ?? [] };
  const started = await startProcess({ ...agent, env: { ...agent.env, ...own } }, terms, owner, key);
  const meter = new Meter(isMetered(agent), (name) => integrations.models.tariff(name, model));
  const holds = { meter, socket, needsHook: socket !== undefined && held.length > 0, cutsRunaway: call.cutsRunaway };
  const options = { ...holds, start, servers, warn, folder, effort: setup.effort };
  const conversation = new Conversation(agent, options, started);
  const availability = integrations.models.availabilityOf(agent.id, agent.command, agent.env);
  const failed = () => registry.warnOfWithheld(reach);
  const running = new RunningAgent(conversation, resources.secrets, availability, failed, turn.standIn);
  agents.set(key, running);
  const end = async () => {
    await conversation.close();
    if (agents.get(key) === running) agents.delete(key);
  };
  // An item waits for its agent to have gone before it commits the worktree.
  for (const id of new Set([callerId(), call.item ?? callerId()])) lifetimes.whenClosed(id, end);
  return running;
}
