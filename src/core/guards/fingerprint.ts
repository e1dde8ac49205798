import { attempt } from "../errors.js";
import { hash } from "../hash.js";
import { isObject, tryParseJson } from "../json.js";
import type { CallEnding, CallFingerprint, ToolResult } from "../stored/index.js";
import { oneLine } from "../text.js";
import { endsInSearch, onlyLooks, searches, sends } from "./intent.js";
import { withoutLongNumbers, withoutNoise, withoutReceipts } from "./noise.js";
import { outputLines } from "./output.js";
import type { ObservedCall } from "./types.js";

export function succeeded(ended: CallEnding): boolean {
  return ended === "ok" || ended === "empty";
}

export function callKey(call: ObservedCall): string {
  return hash(`${call.tool}\n${canonical(call.args.trim() || "{}")}`);
}

function canonical(args: string): string {
  const value = tryParseJson(args);
  if (value === undefined) return args;
  // Parsing rounds long integers, which would make neighbouring ids equal.
  const longNumbers = args.match(/\d{16,}/g)?.sort() ?? [];
  // The value may be nested too deeply for the stack.
  return attempt(() => JSON.stringify(value, sortKeys) + longNumbers.join()) ?? args;
}

function sortKeys(_key: string, value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** With `v1`, as 0.1.0 made it. */
export function outcomeOf(call: ObservedCall, result: ToolResult, denied: boolean, v1 = false): CallFingerprint {
  const key = callKey(call);
  const plain = denied ? "denied" : endingOf(call, result);
  const ended = plain === "failed" && !v1 && isMiss(call, result) ? "silent" : plain;
  const text = withoutNoise(result.text, v1);
  const pictures = (result.attachments ?? []).map(hash).join();
  // An error that stays the same under new arguments shows that the arguments are not the trouble.
  if (ended === "failed" || ended === "denied")
    return { key, ended, print: hash(`${call.tool}\n${withoutLongNumbers(text)}${pictures}`) };
  const gist = call.readOnly ? text : withoutReceipts(text, !v1 && sends(call));
  const outcome = { key, ended, print: hash(key + gist + pictures) };
  // The text beside a picture says little of whether it is news.
  if (v1 || ended !== "ok" || pictures) return outcome;
  const shaped = !call.readOnly && !COUNTDOWN.test(gist);
  const shape = shaped ? shortHash(gist.replace(/[\w-]+/g, (word) => (/\d/.test(word) ? "#" : word))) : undefined;
  return { ...outcome, shape, lines: onlyLooks(call) ? linesOf(text) : undefined };
}

const ERROR_WORDS =
  /error|fatal|usage|invalid|unrecognized|unmatched|unknown|cannot|can't|denied|no such|not found|:.*: /i;

/** A failure with no message is nothing like the next one. Nor is a search's whose output is only a count or a heading. */
function isMiss(call: ObservedCall, { text }: ToolResult): boolean {
  if (text.length > SHORT) return false;
  const lines = outputLines(text).filter((line) => !HARNESS_LINE.test(line));
  if (lines.length === 0) return true;
  return endsInSearch(call) && (NOTHING_FOUND.test(lines[0] ?? "") || !lines.some((line) => ERROR_WORDS.test(line)));
}

const HARNESS_LINE =
  /^(?:chunk id|original token count): |^\W{0,3}(?:command|process)\b.{0,40}\b(?:code|status)[ :]{1,2}\d{1,3}\W{0,3}$/i;
const COUNTDOWN = /\d ?(?:of|\/|out of) ?\d|\d ?%|\b(?:remaining|left|to go)\b/i;

const shortHash = (text: string): string => hash(text).slice(0, 8);
/** Shorter results are alike by chance. */
const TELLING = 80;
const MOST_LINES = 100;
const SAYS_NOTHING =
  /\b(?:no|0|zero) (?:\w+ ){0,3}(?:match|result|hit|file|row|record|entr|item|document|issue|occurrence)|nothing|n[o']t (?:find|found|match|exist|return)|": ?\[\]|\b(?:total|count)\w*"?[:=] ?0\b/i;

function linesOf(text: string): string[] | undefined {
  if (text.length < TELLING || (text.length < 2 * SHORT && SAYS_NOTHING.test(text))) return undefined;
  const lines = [...new Set(outputLines(text))];
  return lines.length > MOST_LINES ? [shortHash(text)] : lines.map(shortHash);
}

const SHORT = 300;
const NOTHING_FOUND =
  /^\W{0,3}(?:(?:found )?(?:no|0) (?:\w{1,20} ){0,2}(?:match(?:es)?|results?|files?|hits?|rows?|records?|entries)(?: (?:were |was )?found\b|\W?$| for\b)|nothing found\b|\[\]$)/i;

function endingOf(call: ObservedCall, result: ToolResult): CallEnding {
  if (result.text.length > SHORT) return result.error ? "failed" : "ok";
  const lines = outputLines(result.text);
  const missed = lines.length === 0 && searches(call);
  if (result.error) return missed || result.text.trim() === "" ? "silent" : "failed";
  return missed || (lines.length === 1 && NOTHING_FOUND.test(lines[0] ?? "")) ? "empty" : "ok";
}

/** A call on one short line, with its result if given. */
export function describe(call: ObservedCall, result?: ToolResult): string {
  const shown = `${oneLine(call.tool, 60)}(${oneLine(call.args, 100)})`;
  return result === undefined ? shown : `${shown} → ${gist(result.text) || "(no output)"}`;
}

/** Both ends of a result, since a stack trace has its cause at either. */
function gist(text: string): string {
  const whole = oneLine(outputLines(text.slice(0, 1000)).join(" "), 121);
  if (whole.length <= 120) return whole;
  const end = outputLines(text.slice(-1000)).join(" ").replace(/\s+/g, " ").slice(-59);
  return oneLine(whole, 61) + end.replace(/^[\udc00-\udfff]/, "");
}
