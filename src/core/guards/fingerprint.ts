import { hash } from "../hash.js";
import { isObject, tryParseJson } from "../json.js";
import type { ToolResult } from "../messages.js";
import { oneLine } from "../text.js";
import type { GuardedCall } from "./types.js";

export type Ending = "ok" | "failed" | "denied";

/** All that the guards keep of a call and its result. */
export interface Outcome {
  key: string;
  print: string;
  ended: Ending;
}

export function callKey(call: GuardedCall): string {
  const value = tryParseJson(call.args);
  const sorted = (_: string, each: unknown) =>
    isObject(each) ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1))) : each;
  return hash(`${call.tool}\n${value === undefined ? call.args : JSON.stringify(value, sorted)}`);
}

export function outcomeOf(call: GuardedCall, result: ToolResult, denied: boolean): Outcome {
  const key = callKey(call);
  const ended = denied ? "denied" : result.error ? "failed" : "ok";
  const text = result.text.slice(0, 20_000);
  const print = hash(ended !== "ok" && text.trim() ? call.tool + text.replace(/\d{4,}/g, "#") : key + text);
  return { key, print, ended };
}

export function describe(call: GuardedCall, result?: ToolResult): string {
  const shown = `${oneLine(call.tool, 60)}(${oneLine(call.args, 100)})`;
  return result === undefined ? shown : `${shown} → ${oneLine(result.text, 100)}`;
}
