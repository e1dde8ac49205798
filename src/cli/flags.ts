// The groups of flags, whose types follow from their declarations, and how their text is read. What is thrown here is bad usage.

import { readFileSync } from "node:fs";
import { type Command, type CommandUnknownOpts, InvalidArgumentError, Option } from "@commander-js/extra-typings";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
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

type FlagsOf<Group extends (command: Command) => CommandUnknownOpts> = ReturnType<ReturnType<Group>["opts"]>;

export type ConnectFlags = FlagsOf<typeof connecting>;
export type OutputFlags = FlagsOf<typeof verbosity> & { json?: boolean };
/** What the commands that inspect a run, or act on one, share. */
export type OperateFlags = ConnectFlags & OutputFlags;
export type LoadFlags = FlagsOf<typeof loading>;
export type LaunchFlags = FlagsOf<typeof launching> & OperateFlags & LoadFlags;
export type RunFlags = FlagsOf<typeof running> & LaunchFlags;
export type ResumeFlags = FlagsOf<typeof resuming> & LaunchFlags;
export type WorkerFlags = FlagsOf<typeof serving> & OperateFlags & LoadFlags;

export function verbosity(command: Command, hidden = false) {
  const quiet = new Option("-q, --quiet", "show no progress, only warnings, questions and the summary");
  const silent = new Option("-s, --silent", "show only warnings, questions and failures");
  return command.addOption(quiet.hideHelp(hidden)).addOption(silent.hideHelp(hidden));
}

export function connecting(command: Command) {
  return command
    .option("--address <host:port>", "the Temporal server (default: TEMPORAL_ADDRESS, or the embedded one)", name)
    .option("--namespace <name>", "its namespace (default: TEMPORAL_NAMESPACE, or default)", name)
    .option(
      "--codec <file|url>",
      "a module that exports payloadCodecs, or a codec server (default: CURFEW_CODEC)",
      name,
    );
}

export function loading(command: Command) {
  return command
    .option("-p, --provider <name>", "replace every provider that the file names", provider)
    .option("--model <name>", "replace every model that the file names", name)
    .option("--builtin-tools <groups>", "offer any of read,write,shell,delegate", builtinGroups);
}

/** What `run` and `resume` share. */
function launching(command: Command) {
  const strict = new Option("--strict", "exit with 1 if any item or step failed, though the run completed");
  return command
    .option("-i, --input <name=value>", "an input; repeatable", pairs)
    .option("--input-file <name=path>", "an input from a file: CSV, TSV, JSON, YAML or lines; repeatable", (text) => {
      command.setOptionValue("input", [...((command.getOptionValue("input") as Pair[]) ?? []), filePair(text)]);
    })
    .option("--limit <key=value>", "a limit, which wins over the file's; repeatable", limits("run"))
    .option("--skip-gates", "take each gate's first option, and skip questions; it approves no tool call")
    .addOption(strict.conflicts("detach"))
    .option("--task-queue <name>", "leave the work to the workers of this queue", name)
    .option("--detach", "go on in the background, and print the id")
    .option("--no-interactive", "write plain lines, and offer no more iterations at the limit; gates still ask")
    .option("--json", "write JSON events to standard error")
    .option("-l, --log-file <path>", "append every event and message as JSON; auto picks the path", name);
}

export function running(command: Command) {
  return connecting(verbosity(loading(launching(command))))
    .option("--id <id>", "name the run; the same id and inputs again carry it on, or print its result", id)
    .option("--prompt <text>", "run one agent on this text, with no file", name)
    .option("-m, --metadata <key=value>", "a note to keep with the run's input; repeatable", pairs)
    .option("--instructions <path>", "put this file's text ahead of every prompt; repeatable", texts)
    .option("--workspace-instructions", "the same for AGENTS.md, CLAUDE.md and .github/copilot-instructions.md")
    .option("--dry-run", "print the plan, the number of items and the first prompt, and run nothing")
    .option("--sample <count>", "run this many items, and say what all would cost; resume runs the rest", whole(1))
    .option("--reuse <id>", "take that run's results for items that have not changed; last is this file's", name);
}

const CHOSEN = ["only", "accept"];
const OF_ITEMS = [...CHOSEN, "fresh", "message", "failed", "dryRun"];
const OF_ONE_RUN = ["input", "limit", "provider", "model", "builtinTools", "skipGates", "taskQueue", "logFile"];

/** `--if-open` is for `--all`, which must not try again a run that has ended. */
export function resuming(command: Command) {
  const all = new Option("--all", "carry on every open run of this machine that has no worker");
  return connecting(verbosity(loading(launching(command))))
    .addOption(all.conflicts([...OF_ONE_RUN, ...OF_ITEMS]))
    .addOption(new Option("--if-open", "start no new attempt").hideHelp())
    .addOption(new Option("--failed", "run only what is not done, though the file has changed").conflicts(CHOSEN))
    .option("--dry-run", "print how many items would run, and why, and run nothing")
    .option("--only <key>", "try only this item again, even if it finished; repeatable", texts)
    .option("--accept <key>", "take this item, which needs review, as done; repeatable", texts)
    .option("--message <text>", "tell the agents that are tried again this first", name)
    .option("--fresh", "start stopped agents again, without their conversations");
}

export function serving(command: Command) {
  return connecting(loading(command))
    .option("--task-queue <name>", "the queue to serve (default: curfew)", name)
    .option("--ceiling <key=value>", "the most of a limit that any client may have; repeatable", ceilings)
    .option("--deployment <name.build>", "join a Temporal Worker Deployment as this build", deployment)
    .option("--metrics <ip:port>", "answer Prometheus at this address, such as 127.0.0.1:9464")
    .option("--health-port <port>", "answer GET /healthz on this loopback port", whole(1, 65535));
}

function pair(text: string): Pair {
  const at = text.indexOf("=");
  const name = text.slice(0, Math.max(at, 0)).trim();
  if (name === "") throw new InvalidArgumentError("Write it as name=value.");
  return [name, text.slice(at + 1).trim()];
}

function pairs(text: string, earlier: Pair[] = []): Pair[] {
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

function texts(text: string, earlier: string[] = []): string[] {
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

function ceilings(text: string, earlier: Ceilings = {}): Ceilings {
  const [key, value] = pair(text);
  if (!CEILING_KEYS.some((each) => each === key)) throw notAmong(key, CEILING_KEYS);
  if (typeof limitFromText(key, value) !== "number") throw new InvalidArgumentError("A ceiling must be a number.");
  return { ...earlier, ...(limits("run")(text) as Ceilings) };
}

function notAmong(word: string, words: readonly string[]): InvalidArgumentError {
  const advice = didYouMean(word, words) || ` They are ${words.join(", ")}.`;
  return new InvalidArgumentError(`"${clip(word, 80)}" is not one of the choices.${advice}`);
}

function provider(word: string): string {
  if (!providerNamed(word) && (word === "acp" || !agentNamed(word)))
    throw notAmong(word, [...PROVIDERS, ...CODING_AGENTS]);
  return word;
}

function builtinGroups(text: string, earlier: BuiltinGroup[] = []): BuiltinGroup[] {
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

function id(text: string): string {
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
function deployment(text: string): { name: string; buildId: string } {
  const [, name, buildId] = /^([^.]+)\.(.+)$/.exec(text.trim()) ?? [];
  if (!name || !buildId) throw new InvalidArgumentError("Write it as NAME.BUILD, such as agents.2027-01-05.");
  return { name, buildId };
}
