// The page's style, its one script, and the policy that lets nothing else run or load.
import { createHash } from "node:crypto";
import { Html } from "./markup.js";

export const STYLE = new Html(`
:root { color-scheme: light dark; --line: #8884; --soft: #8881; --dim: light-dark(#59636e, #9198a1);
  --good: light-dark(#1a7f37, #3fb950); --bad: light-dark(#cf222e, #f85149); --warn: light-dark(#9a6700, #d29922) }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1180px; margin: 24px auto; padding: 0 16px; overflow-wrap: anywhere }
h1 { font-size: 22px; margin: 0 } h2 { font-size: 16px; margin: 0 } h3 { font-size: 13px; margin: 12px 0 3px }
pre, code { font: 12.5px/1.4 ui-monospace, monospace } pre { margin: 0; white-space: pre-wrap }
header p, small, a, .ticks { color: var(--dim); font-size: 13px } header p { margin: 2px 0 } a { text-decoration: none; padding: 0 6px }
input { font: inherit; width: min(100%, 360px); box-sizing: border-box; margin: 16px 8px 0 0; padding: 5px 8px; background: none; border: 1px solid var(--dim) }
.row { display: grid; grid-template-columns: 4.4fr 2.8fr 3.8fr 1.8fr; gap: 2px 16px; padding: 6px 6px 6px 22px; border-bottom: 1px solid var(--line) }
.head { margin-top: 20px; align-items: end } .head h2 { grid-column: 1 / -2; margin-left: -22px } .row small { display: block }
summary { cursor: pointer } .item > summary:hover, .item[open] > summary { background: var(--soft) }
.row b::before { content: "▸"; float: left; margin-left: -16px; color: var(--dim) } [open] > .row b::before { content: "▾" }
.item:not([open]) { content-visibility: auto; contain-intrinsic-size: auto 52px } .item > div { padding: 0 6px 20px 22px }
section:not(:has(.item:not([hidden]))) { display: none }
.completed { color: var(--good) } .stopped, .failed { color: var(--bad) } .waiting, .needs_review { color: var(--warn) } .cancelled, .queued { color: var(--dim) }
.ticks { display: flex; justify-content: space-between } .line { position: relative; height: 12px; margin-top: 4px; background: var(--soft) }
.line i { position: absolute; inset-block: 0; min-width: 2px; background: currentColor; border-radius: 2px }
.why, .words, .said { border-left: 3px solid var(--line); padding: 2px 10px } .why { border-color: var(--bad) }
.words, .files, .said pre { max-height: 24em; overflow: auto } .command { background: var(--soft); padding: 5px 10px; user-select: all }
.said { margin: 6px 0 } .said > b { font-size: 12px; color: var(--dim) } .talk, .patch { margin-top: 12px }
.user { border-color: #0969da } .curfew, .caught { border-color: var(--warn) } .caught { background: #d2992218 }
.result, .error { background: var(--soft); margin-top: 4px; padding: 3px 6px } .warning { color: var(--warn); margin-top: 4px }
mark { background: var(--warn); color: Canvas; border-radius: 8px; padding: 0 7px; font-size: 12px; white-space: nowrap }
.patch > div { border: 1px solid var(--line); max-height: 80vh; overflow: auto } .patch pre { padding: 0 8px; tab-size: 4 }
.hunk { color: var(--dim); background: var(--soft) } .added { background: #2ea04326 } .removed { background: #f8514926 }
@media (max-width: 760px) { .row { grid-template-columns: 1fr } .ticks, .line { display: none } .item > div { padding-left: 6px } }
`);

/** Filters the rows by what they say and by their files, and opens the row that the address names. */
export const SCRIPT = new Html(`
const filter = document.querySelector("input");
const textOf = (row) => Array.from(row.querySelectorAll(".row > *, .files"), (part) => part.textContent).join(" ").toLowerCase();
const rows = Array.from(document.querySelectorAll(".item"), (row) => [row, textOf(row)]);
filter.hidden = rows.length < 2;
filter.oninput = () => {
  const words = filter.value.toLowerCase().split(" ");
  for (const [row, text] of rows) row.hidden = !words.every((word) => text.includes(word));
  document.querySelector("output").value = filter.value && rows.filter(([row]) => !row.hidden).length + " of " + rows.length;
};
onload = onhashchange = () => Object.assign(document.querySelector(".item:target") ?? {}, { open: true, hidden: false }).scrollIntoView?.();
`);

const hash = createHash("sha256").update(SCRIPT.text).digest("base64");
export const POLICY = new Html(`default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${hash}'`);
