import { HOOKS, type KnownAgent } from "../../agents/index.js";
import { createGuards, type GuardLimits } from "../../guards/guards.js";
import { setHook } from "../../hooks/install.js";
import { say } from "../terminal.js";

export function install(agent: KnownAgent, limits: GuardLimits): void {
  // Refuses the limits that the guards alone cannot hold.
  createGuards(limits);
  const { file, changed } = setHook(agent, limits);
  say(changed ? `Installed the hook in ${file}, for new sessions in this folder.` : `${file} has the hook already.`);
  const { advice } = HOOKS[agent];
  if (advice) say(advice);
}

export function uninstall(agent: KnownAgent): void {
  const { file, changed } = setHook(agent);
  say(changed ? `Removed the hook from ${file}.` : `There is no hook of curfew's in ${file}.`);
}
