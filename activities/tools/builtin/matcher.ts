// A model's regular expression may backtrack for years, so it runs on a thread that can be ended.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { settlesWithin, untilAborted } from "../../../src/system/wait.js";

const BATCH_CHARS = 2 ** 20;
const BATCH_LIMIT_MS = 5000;

type TextFile = { path: string; text: string };

/** Gives each line that matches as path:line:text. Of a long line, the text is the part round the match. */
const THREAD = `
const { parentPort, workerData: { regex, most } } = require("node:worker_threads");
parentPort.on("message", (files) => {
  const hits = [];
  for (const { path, text } of files) {
    const lines = text.split(/\\r?\\n/);
    if (lines.at(-1) === "") lines.pop();
    for (let index = 0; index < lines.length && hits.length < most; index++) {
      const at = lines[index].search(regex);
      if (at < 0) continue;
      const from = lines[index].length > 300 ? Math.max(0, at - 100) : 0;
      const shown = lines[index].slice(from, from + 300).toWellFormed();
      hits.push([path, index + 1, (from > 0 ? "…" : "") + shown + (from + 300 < lines[index].length ? "…" : "")].join(":"));
    }
  }
  parentPort.postMessage(hits);
});`;

/** The lines of `files` that match `regex`. No more than `most` of them may be taken. */
export async function* matchLines(files: AsyncIterable<TextFile>, regex: RegExp, most: number, signal: AbortSignal) {
  signal.throwIfAborted();
  const thread = new Worker(THREAD, { eval: true, execArgv: [], env: {}, workerData: { regex, most } });
  try {
    await once(thread, "online");
    let [batch, chars]: [TextFile[], number] = [[], 0];
    for await (const file of files) {
      batch.push(file);
      chars += file.text.length + 1000;
      if (chars < BATCH_CHARS) continue;
      yield* await match(thread, batch, signal);
      [batch, chars] = [[], 0];
    }
    yield* await match(thread, batch, signal);
  } finally {
    void thread.on("error", () => {}).terminate();
  }
}

async function match(thread: Worker, files: TextFile[], signal: AbortSignal): Promise<string[]> {
  thread.postMessage(files);
  const reply = once(thread, "message", { signal });
  if (await untilAborted(settlesWithin(reply, BATCH_LIMIT_MS), signal)) return (await reply)[0];
  throw new Error("The pattern takes too long to match. Use a simpler one, with no repeat inside a repeat.");
}
