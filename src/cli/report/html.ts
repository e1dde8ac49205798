// A report as one page. It loads nothing and runs only its own script, so nothing that a model wrote can act in it.
import type { Transcript } from "../../core/events.js";
import { duration, fairShare, plural } from "../../core/text.js";
import type { ItemReport } from "../../readers/report-rows.js";
import { visible } from "../../system/safe.js";
import { localTime, outcomeWords } from "../view/words.js";
import { conversation, latestOf, wasCaught } from "./conversation.js";
import { html } from "./markup.js";
import { type Note, notesOf } from "./notes.js";
import { POLICY, SCRIPT, STYLE } from "./page.js";
import { patchesAsHtml, patchesIn } from "./patches.js";
import { answerGist, figuresOf, gist, headline, isDone, type Shown, totals, verdictOf } from "./words.js";

/** How many characters of reasons, words, diffs and conversations a page holds, about. */
const ROOM = 16_000_000;

const endOf = (time: string | null): number => (time ? Date.parse(time) : Date.now());
const block = ({ kind, label, text }: Note) => html`<h3>${label}</h3><pre class="${kind}">${text}</pre>`;

export function reportAsHtml(report: Shown, conversations: ReadonlyMap<ItemReport, Transcript[]>): string {
  const { id, items, steps, started_at, ended_at } = report;
  const rows = [...steps, ...items];
  const notes = notesOf(report, ROOM);
  const talks = new Map(rows.map((row) => [row, latestOf(conversations.get(row) ?? [])]));
  const lengths = [...talks.values()].flat().map((each) => JSON.stringify(each).length);
  const share = fairShare([...lengths, ...rows.map(({ diff }) => diff?.length ?? 0)], notes.left);
  const start = Date.parse(started_at);
  const span = Math.max(1, endOf(ended_at) - start);
  const percent = (ms: number) => `${((100 * ms) / span).toFixed(2)}%`;
  const twins = new Map<string, number>();

  const bars = ({ attempts }: ItemReport) =>
    attempts.map(({ started_at, ended_at, state, reason }) => {
      const [from, ms] = [Date.parse(started_at), endOf(ended_at) - Date.parse(started_at)];
      const title = `${localTime(started_at)}, ${duration(ms)}, ${outcomeWords(state, reason)}`;
      return html`<i class="${state} ${reason}" style="left:${percent(from - start)};width:${percent(ms)}" title="${title}"></i>`;
    });
  const rowOf = (row: ItemReport) => {
    const transcripts = talks.get(row) ?? [];
    const caught = transcripts.flatMap(({ messages }) => messages).filter(wasCaught).length;
    const [happened, next, cause] = verdictOf(row, report);
    const answer = answerGist(row);
    const [checks, denials, ...sizes] = figuresOf(row);
    const figures = [checks && `check ${checks}`, denials && plural(Number(denials), "denial"), ...sizes];
    // The passes of a loop share a name.
    const twin = (twins.get(row.name) ?? 0) + 1;
    twins.set(row.name, twin);
    const address = visible(twin > 1 ? `${row.name}~${twin}` : row.name);
    return html`<details class="item" id="${address}"${rows.length === 1 && " open"}><summary class="row">
<span><b>${row.name}</b><a href="#${encodeURIComponent(address)}" aria-label="Link to this row">#</a>${gist(row.asked)}</span>
<span><span class="${row.state} ${row.reason}">${happened}</span>${cause && `: ${cause}`}${answer && `: ${answer}`}${caught > 0 && html` <mark>${plural(caught, "call")} denied or warned</mark>`} <small>${next}</small></span>
<small>${figures.filter(Boolean).join(" · ")}</small><span class="line">${bars(row)}</span></summary>
<div>${notes.ofRows.get(row)?.map(block)}${patchesAsHtml(patchesIn(row.diff), share)}
${transcripts.map((each) => conversation(each, share))}</div></details>`;
  };
  const tick = (ms: number) => (span < 600_000 ? duration(ms) : localTime(new Date(start + ms).toJSON()).slice(11));
  const ticks = [0, span / 2, span].map((ms) => html`<span>${tick(ms)}</span>`);
  const section = (title: string, some: ItemReport[]) =>
    some.length > 0 &&
    html`<section><div class="row head"><h2>${title}</h2><span class="ticks">${ticks}</span></div>${some.map(rowOf)}</section>`;

  const notDone = rows.filter((row) => !isDone(row) && row.state !== "queued");
  const queued = items.filter(({ state }) => state === "queued");
  return html`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<title>${id}: ${headline(report)}</title><style>${STYLE}</style>
<header><h1>${id}: ${headline(report)}</h1><p>Started ${localTime(started_at)}. ${totals(report)}.</p>${notes.ofRun.map(block)}
<input type="search" placeholder="Filter by any words" aria-label="Filter" hidden><output></output></header>
${section("Not done", notDone)}${section("Done", items.filter(isDone))}${section("Not started", queued)}${section("Steps", steps.filter(isDone))}
<script>${SCRIPT}</script></html>
`.text;
}
