// A model's regular expression may backtrack for years, so it runs on a thread that can be ended.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import pLimit from "p-limit";
import { settlesWithin, untilAborted } from "../../../src/system/wait.js";

const BATCH_LIMIT_MS = 5000;
/** A thread costs about 10 MB, and a fan-out may search in hundreds of sessions at once. */
const withinThreadLimit = pLimit(4);

const THREAD = `
const { parentPort, workerData: { regex, most } } = require("node:worker_threads");
parentPort.on("message", (texts) => {
  const hits = [];
  for (const [file, text] of texts.entries()) {
    const lines = text.split(/\\r?\\n/);
    if (lines.at(-1) === "") lines.pop();
    for (let index = 0; index < lines.length && hits.length < most; index++) {
      const at = lines[index].search(regex);
      if (at < 0) continue;
      const from = lines[index].length > 300 ? Math.max(0, at - 100) : 0;
      const shown = lines[index].slice(from, from + 300).toWellFormed();
      hits.push({ file, line: index + 1, text: (from > 0 ? "…" : "") + shown + (from + 300 < lines[index].length ? "…" : "") });
    }
  }
  parentPort.postMessage(hits);
});`;

export interface Hit {
  /** An index into the texts. */
  file: number;
  line: number;
  /** The line, or the part of a long one that is round the match. */
  text: string;
}

export type Match = (texts: string[]) => Promise<Hit[]>;

/** Lends out a function that finds up to `most` lines that match `regex`. */
export function withMatcher<T>(
  { regex, most, signal }: { regex: RegExp; most: number; signal: AbortSignal },
  use: (match: Match) => Promise<T>,
): Promise<T> {
  return withinThreadLimit(() => {
    signal.throwIfAborted();
    const thread = new Worker(THREAD, { eval: true, execArgv: [], env: {}, workerData: { regex, most } });
    const used = once(thread, "online").then(() => use((texts) => match(thread, texts, signal)));
    return used.finally(() => void thread.on("error", () => {}).terminate());
  });
}

async function match(thread: Worker, texts: string[], signal: AbortSignal): Promise<Hit[]> {
  thread.postMessage(texts);
  const reply = once(thread, "message", { signal });
  if (await untilAborted(settlesWithin(reply, BATCH_LIMIT_MS), signal)) return (await reply)[0] as Hit[];
  throw new Error("The pattern takes too long to match. Use a simpler one, with no repeat inside a repeat.");
}
