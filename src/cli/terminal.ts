import { styleText } from "node:util";
import { CurfewError, messageOf } from "../core/errors.js";
import { oneLine } from "../core/text.js";
import { fullDisk, homePath } from "../system/home.js";
import { unmarkIntegers } from "../system/long-integers.js";
import { grpcFailure } from "../system/outage.js";
import { safe } from "../system/safe.js";

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";

/** `text` in a style, if `stream` is a terminal whose user wants colour. */
export function paint(style: Style, text: string, stream: { isTTY?: boolean } = process.stderr): string {
  if (!stream.isTTY || process.env.NO_COLOR || process.env.TERM === "dumb" || text === "") return text;
  return styleText(style, text, { validateStream: false });
}

/** Paints a command's result, which goes to standard output. */
export const styled = (style: Style, text: string): string => paint(style, text, process.stdout);

/** Someone else's text, made safe, with each line indented. */
export const indented = (text: string): string =>
  safe(text)
    .trimEnd()
    .replace(/^(?=.)/gm, "  ");

/** Writes a result to standard output. It is ASCII, so that no text in it can act on a terminal. */
export function printJson(value: unknown): void {
  process.stdout.write(`${asciiJson(value, 2)}\n`);
}

/** Writes a command's result to standard output: as JSON if the flag asks for that, or else as `describe` words it. */
export function printResult({ json }: { json?: boolean }, result: unknown, describe: () => string): void {
  const text = json ? asciiJson(result, 2) : describe();
  if (text) process.stdout.write(`${text}\n`);
}

/** Each UTF-16 unit of `text` as a `\u` escape. */
export function escaped(text: string): string {
  return text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export const asciiOnly = (json: string): string => json.replace(/[\x7f-\uffff]/g, escaped);

export function asciiJson(value: unknown, indent?: number): string {
  return asciiOnly(unmarkIntegers(JSON.stringify(value ?? null, null, indent)));
}

/** Writes a message for people to standard error. */
export function say(message: string): void {
  process.stderr.write(`${safe(message)}\n`);
}

export const EXIT = { done: 0, failed: 1, usage: 2, cancelled: 130 } as const;

/** What a person is told of an error that ends a command. */
export function explain(error: unknown): string {
  if (error instanceof CurfewError) return error.message;
  if (process.env.CURFEW_LOG && error instanceof Error && error.stack) return error.stack;
  const grpc = grpcFailure(error);
  const full = grpc && /shard|disk/.test(grpc.details) && fullDisk(homePath());
  if (grpc) return full || `A request to the Temporal server failed: ${oneLine(grpc.details, 500)}`;
  return `${messageOf(error)}\nSet CURFEW_LOG=debug to see where this came from.`;
}
