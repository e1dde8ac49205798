import { shellWord } from "../../core/text.js";
import type { ConnectFlags } from "../flags.js";

export function serverArguments({ address, namespace }: ConnectFlags): string[] {
  return [...(address ? [`--address=${address}`] : []), ...(namespace ? [`--namespace=${namespace}`] : [])];
}

/** A command that a person can paste into a shell, and that reaches the same server. */
export function commandLine(words: string[], flags: ConnectFlags = {}): string {
  return ["curfew", ...words, ...serverArguments(flags)].map(shellWord).join(" ");
}
