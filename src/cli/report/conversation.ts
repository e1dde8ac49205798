// An agent's conversation, for the page. It is cut only if it does not fit its share of the page.
import type { Transcript, TranscriptMessage } from "../../core/events.js";
import { isObject, tryParseJson } from "../../core/json.js";
import { clip, cutMiddle, fairShare, plural } from "../../core/text.js";
import { uncoloured } from "../../system/safe.js";
import { type Html, html } from "./markup.js";
import { LEAST_CHARS } from "./words.js";

type ResultMessage = Extract<TranscriptMessage, { role: "tool" }>;

export const wasCaught = (message: TranscriptMessage): boolean =>
  message.role === "tool" && Boolean(message.warning || message.withheld || message.denied);

/** Leaves out each transcript that a later one holds in whole, as that of a resumed session does. */
export function latestOf(transcripts: Transcript[]): Transcript[] {
  const start = ({ messages }: Transcript, count: number) => JSON.stringify(messages.slice(0, count));
  return transcripts.filter((each, at) => {
    const { length } = each.messages;
    const holds = (later: Transcript) => later.messages.length > length && start(later, length) === start(each, length);
    return length > 0 && !transcripts.slice(at + 1).some(holds);
  });
}

export function conversation({ id, system, messages }: Transcript, room: number): Html {
  const lengths = [system ?? "", ...messages].map((each) => JSON.stringify(each).length);
  const share = fairShare(lengths, room);
  const text = (words: string) => html`<pre>${cutMiddle(uncoloured(words), Math.max(LEAST_CHARS, share))}</pre>`;
  const said = (who: string, words: string, kind = who) =>
    html`<div class="said ${kind}"><b>${who}</b>${text(words)}</div>`;
  const call = (tool: string, args: string, result?: ResultMessage) => {
    const mark = (result?.withheld && "withheld") || (result?.denied && "denied") || (result?.warning && "warned");
    const head = html`<b>${clip(tool, 100)}</b>${mark && html` <mark>${mark}</mark>`}`;
    const warning = result?.warning && html`<div class="warning">${text(result.warning)}</div>`;
    const got = result?.text && html`<div class="${result.error ? "error" : "result"}">${text(result.text)}</div>`;
    return html`<div class="said call${mark && " caught"}">${head}${text(readable(args))}${got}${warning}</div>`;
  };

  const blocks = messages.flatMap((message, at) => {
    if (message.role === "user") return { markup: said(message.by ?? "user", message.text), caught: false };
    if (message.role === "compaction") return { markup: said("summary", message.text, "curfew"), caught: false };
    if (message.role === "tool") return [];
    const results = messages.slice(at + 1, at + 1 + message.calls.length).filter((each) => each.role === "tool");
    const calls = message.calls.map(({ id, tool, args }) => {
      const result = results.find((each) => each.call === id);
      return { markup: call(tool, args, result), caught: result !== undefined && wasCaught(result) };
    });
    if (!message.text.trim()) return calls;
    return [{ markup: said(message.model ?? "agent", message.text, "agent"), caught: false }, ...calls];
  });
  // A conversation that is too long keeps its start, its end and the calls that a guard caught.
  const ends = share < LEAST_CHARS ? Math.max(5, Math.floor(room / LEAST_CHARS / 4)) : Infinity;
  const kept = blocks.filter(({ caught }, at) => caught || at < ends || at >= blocks.length - ends);
  const left = blocks.length - kept.length;
  return html`<details class="talk"><summary>Conversation, ${plural(blocks.length, "turn")} <code>${id}</code></summary>
${left > 0 && html`<p>${plural(left, "turn")} in the middle are left out. <code>curfew transcript</code> has all.</p>`}
${system && said("system", system)}${kept.map(({ markup }) => markup)}</details>`;
}

/** A command or a file's text reads better without JSON's escapes. */
function readable(args: string): string {
  const value = tryParseJson(args);
  const entries = isObject(value) ? Object.entries(value) : [];
  if (entries.length === 0 || entries.some(([, each]) => typeof each !== "string")) return args;
  return entries.map(([key, each]) => (entries.length > 1 ? `${key}: ${each}` : each)).join("\n");
}
