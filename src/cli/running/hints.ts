import type { Failure } from "../../core/stored/index.js";
import { shellWord } from "../../core/text.js";
import type { Report } from "../../readers/report.js";
import type { ConnectFlags } from "../flags.js";

export function serverArguments({ address, namespace, codec }: ConnectFlags): string[] {
  return Object.entries({ address, namespace, codec }).flatMap(([name, value]) => (value ? `--${name}=${value}` : []));
}

/** A command that a person can paste into a shell, and that reaches the same server. */
export function commandLine(words: string[], flags: ConnectFlags = {}): string {
  // Whoever starts curfew through npx has no `curfew` on their PATH. npx quotes the name in some versions.
  const { npm_lifecycle_event: event, npm_lifecycle_script: script = "" } = process.env;
  const npx = event === "npx" && /^["']?curfew["']?$/.test(script) ? ["npx"] : [];
  return [...npx, "curfew", ...words, ...serverArguments(flags)].map(shellWord).join(" ");
}

/** A budget counts what every attempt has spent, so a resume that did not raise a spent one would stop at once. */
export function resumeOffer(
  { id, budget, reason }: Pick<Report, "id" | "budget"> & Pick<Failure, "reason">,
  label: string,
  choices: string[],
): [label: string, words: string[]] {
  const words = ["resume", id, ...choices];
  if (reason === "budget_usd" || reason === "max_iterations")
    return [`${label}, once you have raised ${reason} in its file`, words];
  if (!budget || (budget.spent_usd < budget.max_usd && reason !== "max_run_usd")) return [label, words];
  const usd = Number((2 * Math.max(budget.max_usd, budget.spent_usd)).toPrecision(2));
  return [`${label}, with the run's budget raised`, [...words, "--limit", `max_run_usd=${usd}`]];
}
