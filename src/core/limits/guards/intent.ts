// What a call is plainly for, as far as its tool's name and its command line tell.

import { isObject, tryParseJson } from "../../json.js";
import type { GuardedCall } from "./types.js";

const COMMAND_KEYS = ["command", "cmd", "script", "code"];
const LONGEST = 2000;

/** The command line in a call's arguments: under a usual key, or else their only text. */
function commandOf(call: GuardedCall): string {
  if (call.args.length > LONGEST) return "";
  const args = tryParseJson(call.args) ?? call.args;
  const values = isObject(args) ? COMMAND_KEYS.map((key) => args[key]).filter(Boolean) : [args];
  const texts = isObject(args) ? Object.values(args).filter((each) => typeof each === "string") : [];
  const command = values[0] ?? (texts.length === 1 ? texts[0] : "");
  const words = Array.isArray(command) ? command.filter((word) => typeof word === "string").join(" ") : command;
  return typeof words === "string" ? words.trim() : "";
}

/** The commands that a line runs, without what it only quotes or feeds to them as a here-document. */
function commandsOf(call: GuardedCall): string[] {
  return commandOf(call)
    .replace(/^\S{0,40}sh -l?c ["']?/, "")
    .replace(/<<[\s\S]*|"[^"]*"|'[^']*'/g, "…")
    .split(/[;&|\n]+/)
    .map((command) => command.trim().replace(/^(?:do|then|sudo) |^\(/, ""));
}

const wordsOf = (tool: string) =>
  tool
    .slice(-100)
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .split(/[^a-z]+/);

const WAIT =
  /^(?:(?:time\.)?sleep[ (]+(?:[0.]{0,4}[1-9]|\$)|start-sleep |timeout \/t |(?:kubectl|docker) wait |gh run watch\b)/i;

/** Whether the call spends its time waiting, as `sleep 30; gh run view` does. */
export function waits(call: GuardedCall): boolean {
  return isWaitTool(call.tool) || commandsOf(call).some((command) => WAIT.test(command));
}

/** Whether it does nothing else. */
export function onlyWaits(call: GuardedCall): boolean {
  return isWaitTool(call.tool) || commandsOf(call).every((command) => WAIT.test(command));
}

function isWaitTool(tool: string): boolean {
  return wordsOf(tool).some((word) => word === "sleep" || word === "wait");
}

const SEARCH = /^(?:find|fd|locate|which|whereis|ls|[ef]?grep|rg|ag|git grep|select)\b/i;
const ACTS = /\s-(?:exec|delete)|\bxargs\b|[^2]>/;

/** Whether the call only looks for something, so that silence means a miss. From `touch`, it means success. */
export function searches(call: GuardedCall): boolean {
  if (call.readOnly || wordsOf(call.tool).some((word) => ["search", "find", "grep", "glob"].includes(word))) {
    return true;
  }
  const commands = commandsOf(call).filter((command) => !command.startsWith("cd "));
  return SEARCH.test(commands[0] ?? "") && !commands.some((command) => ACTS.test(command));
}
