// Reads a tool's result: its text, and whether the call failed.
import { hash } from "../core/hash.js";
import { type Fields, fieldsIn, isObject, textIn, tryParseJson } from "../core/json.js";
import type { ToolResult } from "../core/stored/index.js";
import { withoutReminders } from "./steps.js";

/** The last resort, where nothing marks a result as a failure or a success. */
const ERROR_OPENINGS = [
  "error(?::| executing| calling)|fatal:|usage:|<tool_use_error>|exit code:? [1-9]",
  "Traceback \\(most recent|[\\w.]{1,60}(?:Error|Exception): ",
  "(?:/[\\w/]{1,20}/)?(?:ba|z|da)?sh: (?!warning)",
  "[\\w./-]{1,40}: .{0,200}(?:command not found|no such file or directory|syntax error|(?:invalid|unrecognized) option|(?:missing|requires an) (?:argument|operand))",
  // Codex and SWE-agent.
  "Script failed\\n|apply_patch verification failed|failed to parse function arguments|Your proposed edit has introduced new syntax error",
];
const READS_AS_ERROR = new RegExp(`^\\s{0,4}(?:${ERROR_OPENINGS.join("|")})`, "i");

const EXIT_LINE =
  /^\W{0,3}(?:(?:the )?(?:command|process) )?(?:(?:exited|finished|failed|completed) with (?:exit )?(?:code|status)|(?:exit|return)[ _]?(?:code|status))[ :=>]{1,3}(-?\d{1,10})(?:<\/\w{1,12}>|\W{0,3})$/i;
/** A harness puts the exit code above or below the output. Further in, it is part of what was printed. */
const EDGE = { lines: 3, length: 400 };
const CODEX_HEADER =
  /^(?:(?:Chunk ID|Wall time|Exit code|Process|Original token count|Total output lines)\b.*\n){2,6}Output:\n?/;
const CODEX_NOISE = /^(?:Chunk ID|Wall time|Original token count|Output).*\n?/gm;

const OUTPUT_KEYS = ["stdout", "output", "stderr"];
const EXIT_KEYS = ["exit_code", "exitCode", "returncode", "return_code"];
const NOISE_KEYS = ["metadata", "chunk_id", "wall_time_seconds", "original_token_count"];
/** A record with other fields than these describes something else's failure, such as a build's. */
const ENVELOPE_KEYS = [...OUTPUT_KEYS, "status", "error", "message", "code", "reason", "detail", "details", "result"];

/** A result with no error flag, or with one in `flags`. Failing that, marks in the text decide, and then its wording. */
export function unflaggedResult(content: unknown, flags: Fields = {}): ToolResult {
  const { text, error } = markedResult(content);
  return { text, error: flagIn(flags) ?? error ?? READS_AS_ERROR.test(text) };
}

/** A result with `error` set only if it holds a mark. A tool that ran well may still report a command that failed. */
export function markedResult(content: unknown): ToolResult {
  const text = resultText(content);
  const body = text.trimStart().startsWith("{") ? tryParseJson(text) : undefined;
  if (isObject(body)) return jsonResult(text, body);
  const header = CODEX_HEADER.exec(text)?.[0];
  if (header === undefined) return { text, error: failedByExitLine(text) };
  const marks = header.replace(CODEX_NOISE, "");
  return { text: marks + text.slice(header.length), error: failedByExitLine(marks) ?? false };
}

/** A command's output, in a form that the guards can tell from its exit code. */
export function commandResult(output: string, exitCode: unknown): ToolResult {
  const error = isExitCode(exitCode) && Number(exitCode) !== 0;
  return { text: error ? `Exit code ${exitCode}\n${output}` : output, error };
}

function jsonResult(text: string, body: Fields): ToolResult {
  const code = exitCodeIn(body) ?? exitCodeIn(body.metadata);
  const printed = OUTPUT_KEYS.filter((key) => typeof body[key] === "string");
  const bare = Object.keys(body).every((key) => [...printed, ...EXIT_KEYS, ...NOISE_KEYS].includes(key));
  if (code !== undefined && bare) return commandResult(printed.map((key) => body[key]).join("\n"), code);
  if (code !== undefined) return { text, error: code !== 0 };
  const { status, ...flags } = body;
  const envelope = Object.keys(body).every((key) => ENVELOPE_KEYS.includes(key));
  return { text, error: envelope && body.error ? true : flagIn(envelope ? body : flags) };
}

function exitCodeIn(value: unknown): number | undefined {
  const code = EXIT_KEYS.map((key) => fieldsIn(value)[key]).find(isExitCode);
  return code === undefined ? undefined : Number(code);
}

const isExitCode = (value: unknown): boolean => /^-?\d+$/.test(textIn(value));

function flagIn(fields: Fields): boolean | undefined {
  const failed = [fields.is_error, fields.isError].find((each) => typeof each === "boolean");
  if (failed !== undefined) return failed;
  // mini-swe-agent keeps the exit code in `extra`.
  const code = exitCodeIn(fields) ?? exitCodeIn(fields.extra);
  if (code !== undefined) return code !== 0;
  if (fields.success === false || fields.ok === false) return true;
  if (/^(?:error|failed|failure)$/i.test(textIn(fields.status))) return true;
  return fields.success === true ? false : undefined;
}

function failedByExitLine(text: string): boolean | undefined {
  const top = text.slice(0, EDGE.length).trim().split("\n").slice(0, EDGE.lines);
  const bottom = text.slice(-EDGE.length).trim().split("\n").slice(-EDGE.lines).reverse();
  const lines = [top[0], ...bottom, ...top.slice(1)];
  const code = lines.map((line = "") => EXIT_LINE.exec(line.trim())?.[1]).find((each) => each !== undefined);
  return code === undefined ? undefined : Number(code) !== 0;
}

export function resultText(content: unknown): string {
  if (typeof content === "string") return withoutReminders(content);
  if (Array.isArray(content)) return content.map(blockText).join("\n");
  return content === undefined || content === null ? "" : JSON.stringify(content);
}

/** An image stands as a hash, so that two screenshots are the same result only if they are the same picture. */
function blockText(block: unknown): string {
  if (!isObject(block) || typeof block.type !== "string") return resultText(block);
  if (typeof block.text === "string") return withoutReminders(block.text);
  return `[${block.type} ${hash(JSON.stringify(block))}]`;
}
