import { hash } from "../../hash.js";
import { isObject, tryParseJson } from "../../json.js";
import type { ToolResult } from "../../messages.js";
import { oneLine } from "../../text.js";
import { searches } from "./intent.js";
import { withoutLongNumbers, withoutNoise, withoutReceipts } from "./noise.js";
import { outputLines } from "./output.js";
import type { GuardedCall } from "./types.js";

/** `empty` is a success that found nothing; `silent` is a failure with no message, such as grep's on no match. */
export type CallEnding = "ok" | "empty" | "silent" | "failed" | "denied";

/** All that the guards keep of a call and its result. */
export interface CallFingerprint {
  /** Equal for the same tool and arguments. */
  key: string;
  /** Equal for the same call with the same result, and for the same error from the same tool. */
  print: string;
  ended: CallEnding;
}

export function succeeded(ended: CallEnding): boolean {
  return ended === "ok" || ended === "empty";
}

export function callKey(call: GuardedCall): string {
  return hash(`${call.tool}\n${canonical(call.args.trim() || "{}")}`);
}

function canonical(args: string): string {
  const value = tryParseJson(args);
  if (value === undefined) return args;
  // Parsing rounds long integers, which would make neighbouring ids equal.
  const longNumbers = args.match(/\d{16,}/g)?.sort() ?? [];
  try {
    return JSON.stringify(value, sortKeys) + longNumbers.join();
  } catch {
    // Nested too deeply for the stack.
    return args;
  }
}

function sortKeys(_key: string, value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

export function outcomeOf(call: GuardedCall, result: ToolResult, denied: boolean): CallFingerprint {
  const key = callKey(call);
  const ended = denied ? "denied" : endingOf(call, result);
  const text = withoutNoise(result.text);
  // An error that stays the same under new arguments shows that the arguments are not the trouble.
  if (ended === "failed" || ended === "denied") {
    return { key, ended, print: hash(`${call.tool}\n${withoutLongNumbers(text)}`) };
  }
  return { key, ended, print: hash(key + (call.readOnly ? text : withoutReceipts(text))) };
}

const SHORT = 300;
const NOTHING_FOUND =
  /^\W{0,3}(?:(?:found )?(?:no|0) (?:\w{1,20} ){0,2}(?:match(?:es)?|results?|files?|hits?|rows?|records?|entries)(?: (?:were |was )?found\b|\W?$| for\b)|nothing found\b|\[\]$)/i;

function endingOf(call: GuardedCall, result: ToolResult): CallEnding {
  if (result.text.length > SHORT) return result.error ? "failed" : "ok";
  const lines = outputLines(result.text);
  const missed = lines.length === 0 && searches(call);
  if (result.error) return missed || result.text.trim() === "" ? "silent" : "failed";
  return missed || (lines.length === 1 && NOTHING_FOUND.test(lines[0] ?? "")) ? "empty" : "ok";
}

/** A call on one short line, with its result if given. */
export function describe(call: GuardedCall, result?: ToolResult): string {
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
