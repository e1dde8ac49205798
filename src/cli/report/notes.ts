// What both reports tell below a run's heading and below each row: causes, words, files, and commands to paste.

import { answerWords } from "../../core/questions.js";
import type { Question } from "../../core/stored/index.js";
import { cutMiddle, duration, fairShare, plural, shellWord } from "../../core/text.js";
import { dollars } from "../../core/usage.js";
import { blockedWords, carryOnWords } from "../../readers/advice.js";
import type { ItemReport } from "../../readers/report-rows.js";
import { uncoloured, visible } from "../../system/safe.js";
import { commandLine, resumeOffer } from "../running/hints.js";
import { questionLines } from "../view/question.js";
import { patchesIn } from "./patches.js";
import { answerOf, gist, LEAST_CHARS, type Shown } from "./words.js";

/** Only `text` may hold what others wrote. Commands and lists of files are never cut. */
export type Note = { kind: "why" | "words" | "files" | "command"; label: string; text: string };

const told = (kind: Note["kind"], label: string, text?: string | false | null): Note[] =>
  text ? [{ kind, label, text: uncoloured(text) }] : [];
const listed = (label: string, paths: string[] = []): Note[] =>
  paths.length > 0
    ? [{ kind: "files", label, text: paths.map((path) => path.replaceAll("\n", "⟨U+000A⟩")).join("\n") }]
    : [];
const offered = ({ flags }: Shown, label: string, words: string[]) => told("command", label, commandLine(words, flags));

/** The notes of the run and of each row, and the `room` that is left. The reasons for stops are the last to be cut. */
export function notesOf(report: Shown, room: number) {
  const ofRows = new Map(report.steps.map((row) => [row, rowNotes(report, row)]));
  for (const row of report.items) ofRows.set(row, [...rowNotes(report, row), ...retries(report, row)]);
  let left = room;
  for (const kind of ["why", "words"]) {
    const notes = [...ofRows.values()].flat().filter((note) => note.kind === kind);
    const lengths = notes.map(({ text }) => text.length);
    const share = Math.max(LEAST_CHARS, fairShare(lengths, left));
    for (const note of notes) note.text = cutMiddle(note.text, share);
    for (const length of lengths) left = Math.max(0, left - Math.min(length, share));
  }
  return { ofRun: runNotes(report, [...ofRows.keys()]), ofRows, left };
}

function runNotes(report: Shown, rows: ItemReport[]): Note[] {
  const { message, blocked, unattended, task_queue, questions } = report;
  // A run's message may quote a row's. All that it adds then is a group's count of failures.
  const failures = rows.flatMap((row) => (row.state !== "completed" && row.message?.slice(0, 100)) || []);
  const quotes = report.resumable && failures.some((failure) => message?.includes(failure));
  const ofRows = new Set(rows.flatMap((row) => row.questions.map(({ id }) => id)));
  const unfinished = [report, ...rows].some(({ state }) => state !== "completed");
  return [
    ...told("why", "Why the run ended", quotes ? message?.match(/^In ".*/)?.[0] : message),
    ...blocked.flatMap(({ id, message }) => told("why", "Blocked", blockedWords(id, message))),
    ...(unattended ? offered(report, "No worker is taking up its work. To start one", carryOnWords(task_queue)) : []),
    ...questions.filter(({ id }) => !ofRows.has(id)).flatMap((question) => asking(report, question)),
    ...(unfinished
      ? resume(
          report,
          "To go on with all that is not done",
          report.items.length > 0 && report.reason !== "sample" ? ["--failed"] : [],
        )
      : []),
    ...needsNotes(report),
  ];
}

function needsNotes({ needs }: Shown): Note[] {
  if (!needs || needs.done + needs.not_done < 2) return [];
  const { calls, seconds, cost_usd, suggested_limits } = needs;
  const figures = (key: keyof typeof calls) =>
    `${plural(calls[key], "model call")}, ${duration(1000 * seconds[key])}${cost_usd.most ? `, ${dollars(cost_usd[key])}` : ""}`;
  const beyond = `\nBeyond that, ${plural(needs.not_done, "other item")} used: ${figures("beyond")}`;
  const text = `Median: ${figures("median")}\nThe most: ${figures("most")}${needs.not_done > 0 ? beyond : ""}`;
  const flags = Object.entries(suggested_limits ?? {}).map(([key, most]) => `--limit ${key}=${most}`);
  return [
    ...told("words", `What the ${plural(needs.done, "item")} done needed`, text),
    ...told("command", "Limits with room for twice the most, to add to a run or a resume", flags.join(" ")),
  ];
}

function rowNotes(report: Shown, row: ItemReport): Note[] {
  const { asked, said, state, message, branch, change, files_changed } = row;
  const answer = answerOf(row);
  const statuses = new Map(patchesIn(row.diff).map(({ path, status }) => [path, status]));
  const files = files_changed.map((path) => `${(statuses.get(path) ?? "").padEnd(8)}${path}`);
  const look = files.length > 0 && `git diff ${shellWord(`${change?.base?.slice(0, 12) ?? "HEAD"}...${branch}`)}`;
  return [
    ...told("words", "What was asked", gist(asked) !== asked && asked),
    ...told("why", "What happened", state !== "cancelled" && message),
    ...row.questions.flatMap((question) => asking(report, question)),
    ...told("words", "Its answer", gist(answer).endsWith("…") && answer),
    ...told("words", "The agent's last words", !answer && !message?.endsWith(said) && said),
    ...listed(files.length < (change?.file_count ?? 0) ? `The first ${files.length} files` : "Changed files", files),
    ...listed("Kept off its branch, since they hold a secret", change?.secrets),
    ...listed("On no branch, since git ignores them", change?.ignored),
    ...listed("Refs that hold the other branches and the stash that it left", change?.aside),
    ...told("files", `Its folder stays on disk, since it holds ${change?.holds ?? "another repository"}`, change?.kept),
    ...told("command", "To look at its branch, in your repository", look),
  ];
}

function retries(report: Shown, { id, name, state, reason }: ItemReport): Note[] {
  if (state === "completed" || !report.resumable) return [];
  // An id stands in for a name that a screen would not show as it is, or that could be taken for another's id.
  const item = visible(name) !== name || /[\t\n]|\/\d+$/.test(name) ? id.slice(report.id.length + 1) : name;
  const advice = reason && !reason.endsWith("_usd") ? ["--message", "Your advice"] : [];
  const only = ["--only", item, ...(reason === "max_conversation_usd" ? ["--fresh"] : advice)];
  const again = resume(report, state === "queued" ? "To start it" : "To try it again", only);
  if (reason !== "needs_review") return again;
  return [...offered(report, "To take it as done", ["resume", report.id, "--accept", item]), ...again];
}

function resume(report: Shown, label: string, choices: string[]): Note[] {
  return report.resumable ? offered(report, ...resumeOffer(report, label, choices)) : [];
}

function asking(report: Shown, question: Question): Note[] {
  const free = question.free_text && !question.call ? ["Your answer"] : [];
  const answers = [...question.choices.map(({ value }) => value), ...free].flatMap((value, at) =>
    offered(report, at > 0 ? "Or" : "To answer", answerWords(report.id, question, value)),
  );
  return [...told("why", "It asks", questionLines(question).join("\n")), ...answers];
}
