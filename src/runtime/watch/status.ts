import type { Client } from "@temporalio/client";
import { type HistoryEvent, HistoryReader } from "../../../activities/history/reader.js";
import type { Limits } from "../../core/limits.js";
import type { Plan } from "../../core/plan.js";
import type { Question } from "../../core/questions.js";
import type { RunInput, RunOptions, Setting } from "../../core/run.js";
import type { Counters } from "../../core/session.js";
import { MEMO, type RunStatus, type RunSummary } from "../../core/status.js";
import { addUsage, type Usage } from "../../core/usage.js";
import { type Close, childrenOf, closeOf } from "./children.js";
import { type Found, find, firstRun, iso, mapSome, msOf, placeOf, questionsIn, startOf } from "./executions.js";
import { type InFlight, isUnattended, Underway } from "./in-flight.js";
import type { Listed } from "./list.js";
import { SessionReading } from "./session-status.js";
import { type State, standingOf } from "./state.js";
import { type GroupSummary, Survey } from "./survey.js";

interface Common extends Omit<Listed, "kind"> {
  task_queue: string;
  /** It, or something below it, has work that no worker has taken for some seconds. */
  unattended: boolean;
  /** In ISO 8601. Null if there is none, once it has ended, and while a session waits for a person. */
  deadline: string | null;
  in_flight: InFlight[];
  /** Those of all below it too. */
  questions: Question[];
  usage: Usage;
}

export interface SessionReport extends Common {
  kind: "session";
  /** While it is open, the guards' counters are those at its latest model call. */
  counters: Counters;
  limits: Limits;
  last_warning: string | null;
}

export interface RunReport extends Common {
  kind: "run" | "group" | "item";
  /** A run's, once a worker has found its file. */
  limits: RunStatus["limits"] | null;
  groups: GroupSummary[];
  /** Sessions below it that are live, or were stopped or failed: up to 20 of each sort, those that need care first. */
  sessions: SessionReport[];
  /** How many such sessions there are in all, and how many were cancelled. */
  totals: Record<Exclude<State, "completed">, number>;
}

export type Status = SessionReport | RunReport;

const SHOWN = 20;
const MAX_GROUPS = 50;
const byId = (a: { id: string }, b: { id: string }): number => a.id.localeCompare(b.id, "en", { numeric: true });

/** How a session or a run stands. It needs no worker. */
export async function statusOf(client: Client, id: string): Promise<Status> {
  const reader = new HistoryReader(client);
  const found = await find(reader, id);
  return found.kind === "session" ? sessionReport(reader, found) : runReport(reader, found, found.kind);
}

/** What all kinds have, once `survey` has been below it. */
async function commonOf(reader: HistoryReader, found: Found, close: Close | undefined, survey: Survey) {
  const { id, open, info } = found;
  const questions = [...(await questionsIn(reader, found)), ...survey.questions.sort(byId)];
  const { node: name = null, item = null } = await placeOf(reader, found);
  return {
    id,
    name,
    item,
    ...standingOf(close, questions.length > 0),
    started_at: iso(await startOf(reader, found)),
    ended_at: open ? null : iso(msOf(info.closeTime)),
    task_queue: info.taskQueue ?? "",
    unattended: isUnattended(found) || survey.unattended,
    questions,
  };
}

async function sessionReport(reader: HistoryReader, found: Found): Promise<SessionReport> {
  const { id, open, info } = found;
  const reading = new SessionReading(reader, id);
  const flights = new Underway();
  const children = await childrenOf(reader, found, (event) => {
    flights.read(event);
    return reading.read(event);
  });
  const survey = new Survey(reader);
  const delegated = await survey.visit(children.filter(({ close }) => !close));
  const close = open ? undefined : closeOf(await reader.ending(found));
  const { deadline, limits, lastWarning } = reading;
  return {
    kind: "session",
    ...(await commonOf(reader, found, close, survey)),
    deadline: open && deadline ? iso(deadline) : null,
    in_flight: open ? await flights.list(reader, id) : [],
    counters: close?.counters ?? reading.countersAt(open ? Date.now() : msOf(info.closeTime)),
    limits,
    usage: close?.usage ?? addUsage(reading.usage, delegated),
    last_warning: lastWarning,
  };
}

async function runReport(reader: HistoryReader, found: Found, kind: RunReport["kind"]): Promise<RunReport> {
  const { id, open, info } = found;
  const reading = new RunReading(reader, id);
  const flights = new Underway();
  const children = await childrenOf(reader, await firstRun(reader, found), async (event) => {
    // A group's items are told as its sessions.
    if (kind !== "group") flights.read(event);
    if (kind === "run") await reading.read(event);
  });
  const survey = new Survey(reader);
  const used = await survey.visit(children);
  if (kind === "group") await survey.addGroup(id, (await placeOf(reader, found)).total ?? 0, children);
  const close = open ? undefined : closeOf(await reader.ending(found));
  const common = await commonOf(reader, found, close, survey);
  const { limits } = reading;
  const deadline = limits?.timeout_seconds && Date.parse(common.started_at) + limits.timeout_seconds * 1000;
  const urgent = (group: GroupSummary): number => Number(group.running + group.failed > 0);
  return {
    kind,
    ...common,
    deadline: (open && deadline && new Date(deadline).toJSON()) || null,
    in_flight: open ? await flights.list(reader, id) : [],
    limits,
    usage: (await reader.memo<RunSummary>(info.memo, MEMO.summary, id))?.usage ?? used,
    groups: survey.groups.sort((a, b) => urgent(b) - urgent(a) || byId(a, b)).slice(0, MAX_GROUPS),
    ...(await sessionsIn(reader, survey)),
  };
}

async function sessionsIn(reader: HistoryReader, survey: Survey): Promise<Pick<RunReport, "sessions" | "totals">> {
  const sightings = survey.sessions.sort((a, b) => b.concern - a.concern || byId(a, b));
  const inState = (...states: State[]) => sightings.filter(({ state }) => states.includes(state));
  const shown = [...inState("waiting", "running").slice(0, SHOWN), ...inState("stopped", "failed").slice(0, SHOWN)];
  const count = (state: State): number => inState(state).length;
  return {
    sessions: await mapSome(shown, async ({ id }) => sessionReport(reader, await find(reader, id))),
    totals: {
      running: count("running"),
      waiting: count("waiting"),
      stopped: count("stopped"),
      failed: count("failed"),
      cancelled: count("cancelled"),
    },
  };
}

/** Finds a run's limits: in its input, or in the plan that the worker gave it. */
class RunReading {
  private input?: Partial<RunInput> & { curfew?: RunOptions; setting?: Setting };
  private plan?: Plan;
  private opening?: { eventId: string; activityId: string };

  constructor(
    private readonly reader: HistoryReader,
    private readonly id: string,
  ) {}

  get limits(): RunReport["limits"] {
    const { setting, curfew, limits } = this.input ?? {};
    const file = (setting?.plan ?? curfew?.plan ?? this.plan)?.files?.[setting?.file ?? 0];
    if (!file) return null;
    const max_run_usd = limits?.max_run_usd === undefined ? (file.maxRunUsd ?? null) : limits.max_run_usd;
    return { max_iterations: file.maxIterations, timeout_seconds: file.timeoutSeconds ?? null, max_run_usd };
  }

  async read(event: HistoryEvent): Promise<void> {
    const { reader, id, opening } = this;
    const {
      workflowExecutionStartedEventAttributes: started,
      activityTaskScheduledEventAttributes: scheduled,
      activityTaskCompletedEventAttributes: completed,
    } = event;
    if (started) this.input ??= await reader.value(started.input, id);
    if (scheduled?.activityType?.name === "curfewOpenRun") {
      this.opening = { eventId: String(event.eventId), activityId: scheduled.activityId ?? "" };
    }
    if (!opening || String(completed?.scheduledEventId) !== opening.eventId) return;
    this.plan = (await reader.value<{ plan?: Plan }>(completed?.result, id, opening.activityId))?.plan;
    this.opening = undefined;
  }
}
