// What a call is plainly for, as far as its tool's name and its command line tell.
import { isObject, tryParseJson } from "../json.js";
import type { ObservedCall } from "./types.js";

const COMMAND_KEYS = ["command", "cmd", "script", "code"];
const LONGEST = 2000;

/** The command line in a call's arguments: under a usual key, or else their only text. */
function commandOf(call: ObservedCall): string {
  if (call.args.length > LONGEST) return "";
  const args = tryParseJson(call.args) ?? call.args;
  const values = isObject(args) ? COMMAND_KEYS.map((key) => args[key]).filter(Boolean) : [args];
  const texts = isObject(args) ? Object.values(args).filter((each) => typeof each === "string") : [];
  const command = values[0] ?? (texts.length === 1 ? texts[0] : "");
  const words = Array.isArray(command) ? command.filter((word) => typeof word === "string").join(" ") : command;
  return typeof words === "string" ? words.trim() : "";
}

/** The commands that a line runs, without what it only quotes or feeds to them as a here-document. */
function commandsOf(call: ObservedCall): string[] {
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

const WAITING = ["sleep", "wait"];
const WAIT =
  /^(?:(?:time\.)?sleep[ (]+(?:[0.]{0,4}[1-9]|\$)|start-sleep |timeout \/t |(?:kubectl|docker) wait |gh run watch\b)/i;

/** Whether the call spends its time waiting, as `sleep 30; gh run view` does. */
export function waits(call: ObservedCall): boolean {
  return hasWord(call.tool, WAITING) || commandsOf(call).some((command) => WAIT.test(command));
}

/** Whether the call does nothing but wait. */
export function onlyWaits(call: ObservedCall): boolean {
  return hasWord(call.tool, WAITING) || commandsOf(call).every((command) => WAIT.test(command));
}

const SEARCHING = ["search", "find", "grep", "glob"];
const SEARCH = /^(?:find|fd|locate|which|whereis|ls|[ef]?grep|rg|ag|git grep|select)\b/i;
const ACTS = /\s-(?:exec|delete)|\bxargs\b|[^2]>/;

/** Whether the call only looks for something, so that silence means a miss. From `touch`, it means success. */
export function searches(call: ObservedCall): boolean {
  if (call.readOnly || hasWord(call.tool, SEARCHING)) return true;
  const commands = commandsOf(call).filter((command) => !command.startsWith("cd "));
  return SEARCH.test(commands[0] ?? "") && !commands.some((command) => ACTS.test(command));
}

/** A word's end, after any folder and any `{` or `!`. */
const word = (end: string) => new RegExp(`^(?:\\S*/)?[{!]*(?:${end})`, "i");
const FINDER = word("(?:[ef]?grep|rg|ag|ack|which|find|fd|select-string|findstr)\\b");
const WRAPPER = word("(?:\\w+=|(?:time|command)$)");
const [TIMEOUT, XARGS, GIT] = [word("timeout$"), word("xargs$"), word("git$")];
const OPENER = word("(?<=[{!])$");

type Expected = "program" | "duration" | "xargs flag" | "git flag" | "git value";

/**
 * Whether a command's program is one that searches, behind variables, `timeout`, `xargs` and the like. All readings of
 * the words are followed at once, since one pattern would try them in turn, and their number doubles with each word.
 */
function runsFinder(command: string): boolean {
  let expected = new Set<Expected>(["program"]);
  for (const each of command.split(" ")) {
    const at = (state: Expected, pattern: RegExp) => expected.has(state) && pattern.test(each);
    if (at("program", FINDER) || at("git flag", /^grep\b/i) || at("git value", /^\S*grep\b/i)) return true;
    if (/\s/.test(each)) return false;
    const xargs = at("program", XARGS) || at("xargs flag", /^-./);
    const follows: Record<Expected, boolean> = {
      program: xargs || at("program", WRAPPER) || at("program", OPENER) || at("duration", /./),
      duration: at("program", TIMEOUT),
      "xargs flag": xargs,
      "git flag": at("program", GIT) || expected.has("git value"),
      "git value": at("git flag", /^-./) || at("git value", /-./),
    };
    expected = new Set((Object.keys(follows) as Expected[]).filter((state) => follows[state]));
  }
  return false;
}

/** Whether the call's exit code may be a search's, which is 1 when it finds nothing. */
export function endsInSearch(call: ObservedCall): boolean {
  return hasWord(call.tool, SEARCHING) || commandsOf(call).some(runsFinder);
}

const LOOKING = ["read", "view", "get", "list", "fetch", "search", "find", "grep", "glob", "snapshot", "query"];
const LOOK =
  /^(?:#|$|(?:cd|echo|cat|head|tail|sed -n|nl|wc|sort|uniq|cut|find|fd|ls|tree|[ef]?grep|rg|ag|git (?:grep|log|show|diff|status))\b)/i;

/** Whether the call changes nothing, so that its result is all that it is for. */
export function onlyLooks(call: ObservedCall): boolean {
  if (call.readOnly || LOOKING.includes(wordsOf(call.tool.replace(/^.*__/m, ""))[0] ?? "")) return true;
  const commands = commandsOf(call).filter(Boolean);
  return commands.length > 0 && commands.every((command) => LOOK.test(command) && !ACTS.test(command));
}

/** Whether the call only prints the model's own words, as `echo` and a tool to think with do. */
export function onlyTalks(call: ObservedCall): boolean {
  return hasWord(call.tool, ["think"]) || commandsOf(call).every((command) => /^echo …?$/.test(command));
}

const SENDING = ["send", "sendmail", "notify", "reply", "comment", "publish"];

/** Whether the call sends a message, so that an id in its result is only a receipt. */
export function sends(call: ObservedCall): boolean {
  return (
    hasWord(call.tool, [...SENDING, "post"]) || hasWord(commandsOf(call)[0]?.split(" ", 3).join(" ") ?? "", SENDING)
  );
}

function hasWord(name: string, words: string[]): boolean {
  return wordsOf(name).some((word) => words.includes(word));
}
