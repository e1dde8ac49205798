// How the text of flags is read. What is thrown here is bad usage.

import { readFileSync } from "node:fs";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { InvalidArgumentError } from "commander";
import type { ResumeChoices } from "../client/start.js";
import { BUILTIN_GROUPS, type BuiltinGroup } from "../core/builtin-tools.js";
import { messageOf } from "../core/errors.js";
import { idProblem } from "../core/ids.js";
import { limitFromText, limitsProblem } from "../core/limits/settings.js";
import { CEILING_KEYS, type Ceilings, type RunLimits } from "../core/stored/index.js";
import { clip, didYouMean } from "../core/text.js";
import { agentNamed, CODING_AGENTS, PROVIDERS, providerNamed } from "../settings/served.js";
import { decode } from "../system/decode.js";

/** `path` is present if the text was read from a file. */
export type Pair = [name: string, text: string, path?: string, utf16?: boolean];

export interface ConnectFlags {
  address?: string;
  namespace?: string;
  codec?: string;
}

export interface OutputFlags {
  quiet?: boolean;
  silent?: boolean;
  json?: boolean;
}

/** What the commands that inspect a run, or act on one, share. */
export type OperateFlags = ConnectFlags & OutputFlags;

export interface LoadFlags {
  provider?: string;
  model?: string;
  builtinTools?: BuiltinGroup[];
}

/** What `run` and `resume` share. */
export interface LaunchFlags extends ConnectFlags, OutputFlags, LoadFlags {
  input?: Pair[];
  limit?: RunLimits;
  skipGates?: boolean;
  strict?: boolean;
  /** False with `--no-interactive`. */
  interactive: boolean;
  logFile?: string;
  taskQueue?: string;
  detach?: boolean;
  dryRun?: boolean;
}

export interface ResumeFlags extends LaunchFlags, ResumeChoices {
  /** For `--all`, which must not try again a run that has ended. */
  ifOpen?: boolean;
}

function pair(text: string): Pair {
  const at = text.indexOf("=");
  const name = text.slice(0, Math.max(at, 0)).trim();
  if (name === "") throw new InvalidArgumentError("Write it as name=value.");
  return [name, text.slice(at + 1).trim()];
}

export function pairs(text: string, earlier: Pair[] = []): Pair[] {
  return [...earlier, pair(text)];
}

export function filePair(text: string): Pair {
  const [name, path] = pair(text);
  try {
    const bytes = readFileSync(path === "-" ? 0 : path);
    return [name, decode(bytes), path, getBOMEncoding(bytes)?.startsWith("utf-16")];
  } catch (error) {
    throw new InvalidArgumentError(`Cannot read ${path}: ${messageOf(error)}.`);
  }
}

export function texts(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

export function limits(target: "session" | "run") {
  return (text: string, earlier: RunLimits = {}): RunLimits => {
    const [key, value] = pair(text);
    const all = { ...earlier, [key]: limitFromText(key, value) };
    const problem = limitsProblem(all, target);
    if (problem) throw new InvalidArgumentError(problem);
    return all;
  };
}

export function ceilings(text: string, earlier: Ceilings = {}): Ceilings {
  const [key, value] = pair(text);
  if (!CEILING_KEYS.some((each) => each === key)) throw notAmong(key, CEILING_KEYS);
  if (typeof limitFromText(key, value) !== "number") throw new InvalidArgumentError("A ceiling must be a number.");
  return { ...earlier, ...(limits("run")(text) as Ceilings) };
}

function notAmong(word: string, words: readonly string[]): InvalidArgumentError {
  const advice = didYouMean(word, words) || ` They are ${words.join(", ")}.`;
  return new InvalidArgumentError(`"${clip(word, 80)}" is not one of the choices.${advice}`);
}

export function provider(word: string): string {
  if (!providerNamed(word) && (word === "acp" || !agentNamed(word)))
    throw notAmong(word, [...PROVIDERS, ...CODING_AGENTS]);
  return word;
}

export function builtinGroups(text: string, earlier: BuiltinGroup[] = []): BuiltinGroup[] {
  const groups = text.split(",").map((word) => {
    const group = BUILTIN_GROUPS.find((name) => name === word.trim());
    if (!group) throw notAmong(word, BUILTIN_GROUPS);
    return group;
  });
  return [...new Set([...earlier, ...groups])];
}

/** A blank value is most often a shell variable that was not set. */
export function name(text: string): string {
  if (text.trim() === "") throw new InvalidArgumentError("It must not be blank.");
  return text;
}

export function id(text: string): string {
  const problem = idProblem(text);
  if (problem) throw new InvalidArgumentError(problem);
  return text;
}

export function whole(least: number, most = Number.MAX_SAFE_INTEGER) {
  return (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    const range = most === Number.MAX_SAFE_INTEGER ? `${least} or more` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`It must be a whole number, ${range}.`);
  };
}

/** As Temporal writes a deployment's version. A build's id may hold dots, and a deployment's name may not. */
export function deployment(text: string): { name: string; buildId: string } {
  const [, name, buildId] = /^([^.]+)\.(.+)$/.exec(text.trim()) ?? [];
  if (!name || !buildId) throw new InvalidArgumentError("Write it as NAME.BUILD, such as agents.2027-01-05.");
  return { name, buildId };
}
