// A status as an operator reads it: what needs care comes first, with the command that gives it.
import { answerWords } from "../../core/questions.js";
import { counterRows, waitWords } from "../../core/status.js";
import type { Question } from "../../core/stored/index.js";
import { countWords } from "../../core/tally.js";
import { plural } from "../../core/text.js";
import { totalTokens } from "../../core/usage.js";
import { blockedWords, carryOnWords } from "../../readers/advice.js";
import type { RunReport, SessionReport, Status } from "../../readers/status.js";
import { safe } from "../../system/safe.js";
import type { ConnectFlags } from "../flags.js";
import { commandLine } from "../running/hints.js";
import { indented, styled } from "../terminal.js";
import { questionLines } from "../view/question.js";
import { headed } from "../view/table.js";
import { Causes, cell, cost, localTime, since, spending, stateWords, timeOfDay, tokens } from "../view/words.js";

const MOST_QUESTIONS = 20;
const MOST_CAUSES = 5;
const SESSION_HEAD = ["SESSION", "KEY", "STATE", "CALLS", "SECONDS", "REPEATS", "DENIALS", "TOKENS", "COST", "NOW"];
const SESSION_OPTIONAL = ["TOKENS", "SECONDS", "DENIALS", "REPEATS", "COST", "CALLS"];

export function describeStatus(status: Status, flags: ConnectFlags, url?: string): string {
  const { id, kind, name, message, usage, questions } = status;
  const total = status.kind === "session" ? undefined : status.total_usage;
  const facts = [
    [kind, cell(name ?? "", 80), keyOf(status)].filter(Boolean).join(" "),
    `started ${localTime(status.started_at)}`,
    `${status.ended_at ? "took" : "open for"} ${since(status.started_at, status.ended_at)}`,
    ...spending(usage),
    ...(total && totalTokens(total) > totalTokens(usage) ? [`${spending(total).join(", ")} over all attempts`] : []),
  ];
  const unattended = `No worker is taking up its work. To start one: ${commandLine(carryOnWords(status.task_queue), flags)}`;
  const unshown = questions.length - MOST_QUESTIONS;
  return [
    [`${styled("bold", cell(id))}  ${stateWords(status)}`, facts.join(", "), url ?? []].flat().join("\n"),
    message && status.state !== "cancelled" && safe(message),
    ...status.blocked.map((each) => styled("red", safe(blockedWords(each.id, each.message)))),
    status.unattended && styled("yellow", safe(unattended)),
    ...questions.slice(0, MOST_QUESTIONS).map((question) => asking(question, id, flags)),
    unshown > 0 && `And ${plural(unshown, "more question")}, which --json lists.`,
    waitingForProvider(status.kind === "session" ? [status] : status.sessions),
    doing(status),
    ...(status.kind === "session" ? sessionParts(status) : runParts(status)),
    status.kind === "run" &&
      status.groups.some(({ failed }) => failed > 0) &&
      `To see each item: ${commandLine(["report", id], flags)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** An item's key, unless its id says as much. */
function keyOf(status: Status): string {
  const { id } = status;
  const item = (status.kind === "session" && status.key) || status.item;
  return item === null || id.endsWith(`/${item}`) ? "" : cell(item, 30);
}

function asking(question: Question, id: string, flags: ConnectFlags): string {
  const command = commandLine(answerWords(id, question), flags);
  const lines = [...questionLines(question), `Answer with: ${command}`];
  return `${styled("yellow", `Question ${cell(question.id)}`)}\n${indented(lines.join("\n"))}`;
}

function waitingForProvider(sessions: SessionReport[]): string {
  const waits = sessions.flatMap(({ provider_wait }) => provider_wait ?? []);
  const [first] = waits.sort((a, b) => a.since.localeCompare(b.since));
  return first
    ? `${styled("yellow", `Waiting for the provider: ${waitWords(first, timeOfDay)}.`)}\n${indented(first.message)}`
    : "";
}

function doing({ in_flight, deadline }: Status): string {
  const lines = in_flight.map((flight) => `Now: ${cell(flight.what, 120)}, for ${since(flight.since)}`);
  if (deadline) {
    const left = Date.parse(deadline) > Date.now() ? `in ${since(new Date().toISOString(), deadline)}` : "passed";
    lines.push(`Deadline: ${localTime(deadline)} (${left})`);
  }
  return lines.join("\n");
}

function sessionParts({ counters, limits, usage, last_warning }: SessionReport): string[] {
  const whole = { ...limits, max_session_seconds: Math.ceil(limits.max_session_seconds) };
  const rows = counterRows({ counters, limits: whole, usage }).map((row) => row.map(String));
  const warning = last_warning ? `Last warning:\n${indented(last_warning)}` : "";
  return [headed(["COUNTER", "NOW", "LIMIT", "KEY"], rows), warning];
}

function runParts({ id, groups, scripts, sessions, totals, message }: RunReport): string[] {
  const short = (child: string): string => cell(child.startsWith(`${id}/`) ? child.slice(id.length + 1) : child);
  const groupRows = groups.map((group) => [
    short(group.id),
    ...[group.items, group.running, group.completed, group.failed].map(String),
  ]);
  const sessionRows = sessions.map((session) => [short(session.id), ...sessionCells(session)]);
  const unshown = totals.running + totals.waiting + totals.stopped + totals.failed - sessions.length;
  const causes = new Causes();
  const blame = (text: string | null, child: string) => message?.includes(text ?? "") || causes.add(text, short(child));
  for (const session of sessions) blame(session.message ?? session.last_warning, session.id);
  for (const { id, first_failure: text } of groups) if (!causes.has(text ?? "")) blame(text, id);
  return [
    headed(["GROUP", "ITEMS", "RUNNING", "COMPLETED", "FAILED"], groupRows),
    headed(SESSION_HEAD, sessionRows, { note: "NOW", optional: SESSION_OPTIONAL }),
    unshown > 0 ? `And ${plural(unshown, "more session")}. In all: ${countWords(totals)}.` : "",
    ...scripts.slice(-MOST_CAUSES).map(scriptExit),
    ...causes.first(MOST_CAUSES, 1).map(([text, names]) => `${names}:\n${indented(text)}`),
  ];
}

function scriptExit({ name, code, stderr }: RunReport["scripts"][number]): string {
  return `The script ${cell(name)} exited with ${code}${stderr ? `:\n${indented(stderr)}` : "."}`;
}

function sessionCells(session: SessionReport): string[] {
  const { counters, limits, usage, in_flight } = session;
  const marked = (count: number, most: number, from: number): string =>
    count >= from ? styled("yellow", `${count}/${most}`) : `${count}/${most}`;
  const [flight] = in_flight;
  return [
    keyOf(session),
    stateWords(session),
    `${counters.iterations}/${limits.max_agent_iterations}`,
    `${Math.round(counters.seconds)}/${Math.ceil(limits.max_session_seconds)}`,
    limits.repeat_detection === "off" ? "off" : marked(counters.repeats, limits.max_repeats, limits.warn_repeats),
    marked(counters.consecutive_denials, limits.max_consecutive_denials, 1),
    tokens(usage),
    cost(usage),
    flight ? `${cell(flight.what, 50)} (${since(flight.since)})` : "",
  ];
}
