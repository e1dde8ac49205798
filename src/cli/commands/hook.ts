import { createGuards, type GuardLimits } from "../../guards/guards.js";
import { setHook } from "../../hooks/install.js";
import { EXIT } from "../exit.js";
import { say } from "../terminal.js";

const NEXT_STEP: Record<string, string> = {
  codex: "Codex runs it only once you have trusted this folder, and the hooks under /hooks.",
  "gemini-cli": "Gemini CLI runs it only in a folder that you have trusted.",
};

/** `curfew hook install`. */
export function install(agent: string, limits: GuardLimits): number {
  // Refuses the limits that the guards alone cannot hold.
  createGuards(limits);
  const { file, changed } = setHook(agent, limits);
  say(changed ? `Installed the hook in ${file}, for new sessions in this folder.` : `${file} has the hook already.`);
  const step = NEXT_STEP[agent];
  if (step) say(step);
  return EXIT.done;
}

/** `curfew hook uninstall`. */
export function uninstall(agent: string): number {
  const { file, changed } = setHook(agent);
  say(changed ? `Removed the hook from ${file}.` : `There is no hook of curfew's in ${file}.`);
  return EXIT.done;
}
