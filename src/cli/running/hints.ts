import { shellWord } from "../../core/text.js";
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
