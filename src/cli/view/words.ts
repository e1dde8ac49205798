// The words that the live view, the tables and the reports have in common.
import slice from "slice-ansi";
import widthOf from "string-width";
import { waitWords } from "../../core/status.js";
import type { ProviderWait, Usage } from "../../core/stored/index.js";
import { countWords } from "../../core/tally.js";
import { duration, oneLine } from "../../core/text.js";
import { dollars, totalTokens } from "../../core/usage.js";
import type { Standing, State } from "../../readers/state.js";
import { safe } from "../../system/safe.js";
import { type Style, styled } from "../terminal.js";
import type { ItemCounts, Row } from "./board.js";

/** Someone else's text, fit for a cell. */
export const cell = (text: string, length = 400): string => oneLine(safe(text.slice(0, length * 8)), length);

/** A guard's warning, less the word that the view says in its own way. */
export const warningCell = (text: string): string => cell(text.replace(/^Warning: /, ""));

/** `text`, which may be painted, cut to `width` columns. */
export function cut(text: string, width: number): string {
  if (widthOf(text) <= width) return text;
  const kept = slice(text, 0, width - 1);
  // A slice ends with the whole of a wide character, and so may be a column over.
  return width > 0 ? `${widthOf(kept) < width ? kept : slice(text, 0, width - 2)}…` : "";
}

/** A row's label in `width` columns. It loses its start, since the end is what tells items apart. */
export function labelOf({ label }: Row, width: number): string {
  const text = cell(label);
  return widthOf(text) <= width ? text : cut(`…${slice(text, widthOf(text) - width + 1)}`, width);
}

export const timeOf = (row: Row, now: number): string => duration((row.endedAt ?? now) - row.startedAt);

export const tokens = (usage?: Usage): string => rounded(usage ? totalTokens(usage) : 0);

function rounded(count: number): string {
  if (count < 1000) return count > 0 ? String(count) : "";
  return count < 999_950 ? `${(count / 1e3).toFixed(1)}k` : `${(count / 1e6).toFixed(2)}M`;
}

/** A model with no known price costs nothing on record, which is not to say that it is free. */
export const cost = (usage?: Usage): string => (usage?.cost_usd ? dollars(usage.cost_usd) : "");

export function spending(usage?: Usage): string[] {
  const cached = usage?.cache_read_tokens ? ` (${rounded(usage.cache_read_tokens)} cache reads)` : "";
  const used = tokens(usage) && `${tokens(usage)} tokens${cached}`;
  return [used, cost(usage), usage?.estimated ? "estimated" : ""].filter(Boolean);
}

const LOOKS: Record<State | "warned", { mark: string; style: Style }> = {
  running: { mark: "•", style: "cyan" },
  waiting: { mark: "?", style: "yellow" },
  warned: { mark: "!", style: "yellow" },
  completed: { mark: "✓", style: "green" },
  stopped: { mark: "✗", style: "red" },
  failed: { mark: "✗", style: "red" },
  cancelled: { mark: "-", style: "dim" },
};

/** Such as "done" or "stopped: max_repeats". `why` is a stop's reason, a failure's type, or a script's exit code. */
export function outcomeWords(state: State | "queued", why?: unknown): string {
  if (state === "completed") return why ? `exited with ${why}` : "done";
  return why ? `${state}: ${cell(String(why), 40)}` : state;
}

export function outcomeOf({ ended, asking, warning }: Row): { mark: string; style: Style; word: string } {
  const live = warning === undefined ? "running" : "warned";
  if (!ended) return asking > 0 ? { ...LOOKS.waiting, word: "waits for an answer" } : { ...LOOKS[live], word: live };
  const { status } = ended;
  if (status === "completed" && ended.reused) return { ...LOOKS.completed, style: "dim", word: "reused" };
  if (status === "completed" && ended.exit) return { ...LOOKS.warned, word: outcomeWords(status, ended.exit.code) };
  const why = (status === "stopped" && ended.reason) || (status === "failed" && ended.error);
  return { ...LOOKS[status], word: outcomeWords(status, why) };
}

/** The names of all that ended for each cause, so that a cause that fells many is said once. */
export class Causes extends Map<string, string[]> {
  add(cause: string | null | undefined, name: string): void {
    if (cause && !this.get(cause)?.push(name)) this.set(cause, [name]);
  }

  /** The first `most` causes, each with so many of its `names`, as in "a, b and 3 more". */
  first(most: number, names: number): [cause: string, names: string][] {
    const more = ({ length }: string[]) => (length > names ? ` and ${length - names} more` : "");
    return [...this].slice(0, most).map(([cause, all]) => [cause, all.slice(0, names).join(", ") + more(all)]);
  }
}

export function tally({ total, completed, failed, running, reused = 0 }: ItemCounts): string {
  return [`${completed + failed}/${total}`, countWords({ reused, failed, running })].filter(Boolean).join(", ");
}

function local(time: string): string {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().replace("T", " ");
}

/** To the minute, in the local time zone. */
export const localTime = (time: string): string => local(time).slice(0, 16);

/** To the second, with the date only if it is far off. */
export function timeOfDay(time: string): string {
  return Math.abs(Date.parse(time) - Date.now()) < 20 * 3600_000 ? local(time).slice(11, 19) : localTime(time);
}

export const waitCell = (wait: ProviderWait): string => `waiting for the provider: ${waitWords(wait, timeOfDay)}`;

export function stateWords({ state, reason }: Pick<Standing, "state" | "reason">): string {
  const words = reason ? outcomeWords(state, reason) : state;
  return styled(LOOKS[state].style, state === "waiting" ? "waiting for a person" : words);
}

export const since = (time: string, end: string | null = null): string =>
  duration((end ? Date.parse(end) : Date.now()) - Date.parse(time));
