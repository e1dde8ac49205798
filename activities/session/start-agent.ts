// Starts a session's coding agent on this worker. This loads the protocol's SDK, so import it only when it is needed.
import { env } from "node:process";
import type { Entry, ModelCall, Setup } from "../../src/core/stored/index.js";
import { Conversation } from "../agents/conversation.js";
import type { Agent } from "../agents/launch.js";
import { AgentProcess } from "../agents/process.js";
import { RunningAgent } from "../agents/running-agent.js";
import { callerId } from "../common/lifetimes.js";
import { requireSandbox } from "../process/sandbox.js";
import type { Integrations } from "../worker/integrations.js";
import type { Resources } from "../worker/resources.js";

export interface AgentTurn {
  agent: Agent & { id: string };
  integrations: Integrations;
  call: ModelCall;
  setup: Setup;
  entries: Entry[];
  signal: AbortSignal;
}

export async function startAgent(resources: Resources, turn: AgentTurn, withoutTools: boolean): Promise<RunningAgent> {
  const { agents, registry, lifetimes, envFiles } = resources;
  const { agent, integrations, call, setup, signal } = turn;
  const { quirks, model } = agent;
  const { key } = call.transcript;
  await agents.get(key)?.conversation.close();
  if (integrations.confine) await requireSandbox();
  if (setup.check !== undefined) await registry.check(setup.check, setup);
  if (setup.fallbacks) registry.warnOnce(`fallback_models does not apply to ${quirks.title}.`);
  const place = await integrations.workplace(setup);
  await envFiles.learn(place.folder);
  const reach = { ...place, secrets: resources.secrets.all, own: quirks.keys?.(model, { ...env, ...agent.env }) };
  const asking = registry.needsApprovals;
  const own = {
    ...quirks.environment?.({ asking, confined: place.fence !== undefined }),
    ...(model && quirks.modelVariable && { [quirks.modelVariable]: model }),
  };
  const owner = lifetimes.ownerOf(call);
  signal.throwIfAborted();
  const process = await AgentProcess.start({ ...agent, env: { ...agent.env, ...own } }, reach, owner, key);
  const options = {
    asking,
    withoutTools,
    folder: place.folder,
    servers: integrations.settings.tools.mcpServers,
    cutsRunaway: call.cutsRunaway === true,
    effort: setup.effort,
    warn: (message: string) => registry.warnOnce(message),
  };
  const conversation = new Conversation(agent, options, process);
  const availability = integrations.models.availabilityOf(agent.id);
  const running = new RunningAgent(conversation, resources.secrets, availability, () => registry.warnOfWithheld(reach));
  agents.set(key, running);
  const end = async () => {
    await conversation.close();
    if (agents.get(key) === running) agents.delete(key);
  };
  // An item waits for its agent to have gone before it commits the worktree.
  for (const id of new Set([callerId(), call.item ?? callerId()])) lifetimes.whenClosed(id, end);
  return running;
}
