import type { Client } from "@temporalio/client";
import { asRunInput } from "../core/group/fan-out.js";
import { defined } from "../core/json.js";
import { runLimitsOf } from "../core/limits/layers.js";
import { type RunStatus, TIMERS } from "../core/status.js";
import type * as stored from "../core/stored/index.js";
import { type HistoryEvent, msOf } from "../history/events.js";
import { iso, limitsNow } from "../history/executions.js";
import { type TreeNode, treeOf, usageOf } from "../history/tree.js";
import { mapSome } from "../system/wait.js";
import { Descendants, type GroupSummary } from "./descendants.js";
import type { Listed } from "./list.js";
import { SessionReading } from "./session-status.js";
import { overviewOf, type State } from "./state.js";

interface Common extends Omit<Listed, "kind"> {
  task_queue: string;
  /** Workflows, itself or below it, whose code keeps failing, and how. They go on when a worker has mended code. */
  blocked: { id: string; message: string }[];
  /** In ISO 8601. Null if there is none, once it has ended, and while a session waits for a person. */
  deadline: string | null;
  /** The calls, waits and children that have not ended. `since` is in ISO 8601. */
  in_flight: { what: string; since: string }[];
  /** The open questions of the workflow and of all below it. */
  questions: stored.Question[];
  usage: stored.Usage;
}

export interface SessionReport extends Common {
  /** In a run's status: the key of the innermost item that the session is, or is within. */
  key?: string;
  kind: "session";
  counters: stored.Counters;
  limits: stored.Limits;
  last_warning: string | null;
  /** Present while it waits for its provider. */
  provider_wait?: stored.ProviderWait;
}

export interface RunReport extends Common {
  kind: "run" | "group" | "item";
  /** A run's limits, once a worker has found its file. */
  limits: RunStatus["limits"] | null;
  /** The usage of every attempt, where `usage` is the latest's alone. */
  total_usage?: stored.Usage;
  groups: GroupSummary[];
  /** The latest 20 of its own scripts that did not exit with 0. */
  scripts: (stored.ScriptExit & { name: string })[];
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
  const node = treeOf(client, id);
  const { kind } = await node.find();
  return kind === "session" ? sessionReport(node) : runReport(node, kind);
}

/** The part of a status that all kinds have. `descendants` must have visited the workflow's children. */
async function commonOf(node: TreeNode, descendants: Descendants, inFlight: InFlightEvents) {
  const found = await node.find();
  await descendants.note(found);
  return {
    ...(await overviewOf(node, descendants.questions.length > 0)),
    task_queue: found.taskQueue,
    unattended: descendants.unattended,
    blocked: descendants.blocked.sort(byId).slice(0, SHOWN),
    questions: descendants.questions.sort(byId),
    in_flight: found.open ? await inFlight.list() : [],
    usage: await node.usage(),
  };
}

async function sessionReport(node: TreeNode): Promise<SessionReport> {
  const { id, reader } = node;
  const found = await node.find();
  const { open, info } = found;
  const reading = await SessionReading.begin(await reader.start(found), id);
  const inFlight = new InFlightEvents();
  for await (const event of reader.events(found)) {
    inFlight.read(event);
    await reading.read(event);
  }
  const descendants = new Descendants(reader);
  await descendants.visitSubAgents(found);
  reading.now = Math.max(reading.now, open ? Date.now() : msOf(info.closeTime));
  const { limits, lastWarning = null } = reading.session.state;
  const { deadline } = reading.session.clock;
  return {
    ...(await commonOf(node, descendants, inFlight)),
    kind: "session",
    deadline: open && deadline ? iso(deadline) : null,
    counters: (await node.close())?.counters ?? reading.counters,
    limits,
    last_warning: lastWarning,
    ...defined({ provider_wait: (open && (await found.memo("curfewProviderWait"))) || undefined }),
  };
}

async function runReport(node: TreeNode, kind: RunReport["kind"]): Promise<RunReport> {
  const found = await node.find();
  let plan: stored.Plan | undefined;
  let input: RunStart | null | undefined;
  const scripts: RunReport["scripts"] = [];
  const inFlight = new InFlightEvents();
  const children = await node.children(async (event) => {
    // A group's items are told as its sessions.
    if (kind !== "group") inFlight.read(event);
    if (kind === "run" && event.type === "started") input ??= asRunInput(await event.input()) as RunStart;
    if (event.type === "activity_completed" && event.name === "curfewScript") {
      const outcome = await event.result();
      const exit = outcome?.kind === "ran" && outcome.exit;
      if (exit) scripts.push({ name: (await event.input())?.slot.replace(/#\d+$/, "") ?? "", ...exit });
    }
    if (event.type === "activity_completed" && event.name === "curfewOpenRun") plan = (await event.result())?.plan;
  });
  const descendants = new Descendants(node.reader);
  await descendants.visit(children);
  if (kind === "group") await descendants.addGroup(node, (await node.place()).total);
  const common = await commonOf(node, descendants, inFlight);
  // The plan is in the run's input, unless the worker gave it.
  const file = (input?.setting?.plan ?? input?.curfew?.plan ?? plan)?.files?.[input?.setting?.file ?? 0];
  const limits = file ? runLimitsOf(file, await limitsNow(found, input?.limits)) : null;
  const deadline = limits?.timeout_seconds && Date.parse(common.started_at) + limits.timeout_seconds * 1000;
  const urgent = (group: GroupSummary): number => Number(group.running + group.failed > 0);
  return {
    ...common,
    kind,
    deadline: (found.open && deadline && new Date(deadline).toJSON()) || null,
    limits,
    total_usage: input?.curfew?.previous ? await usageOf(await node.attempts()) : common.usage,
    groups: descendants.groups.sort((a, b) => urgent(b) - urgent(a) || byId(a, b)).slice(0, MAX_GROUPS),
    scripts: scripts.slice(-SHOWN),
    ...(await sessionsIn(node.reader.client, descendants)),
  };
}

async function sessionsIn(client: Client, descendants: Descendants): Promise<Pick<RunReport, "sessions" | "totals">> {
  const glances = descendants.sessions.sort((a, b) => b.concern - a.concern || byId(a, b));
  const inState = (...states: State[]) => glances.filter(({ state }) => states.includes(state));
  const shown = [...inState("waiting", "running").slice(0, SHOWN), ...inState("stopped", "failed").slice(0, SHOWN)];
  const totals = { running: 0, waiting: 0, stopped: 0, failed: 0, cancelled: 0 };
  for (const { state } of glances) if (state !== "completed") totals[state]++;
  const sessions = await mapSome(shown, async ({ id, key }) => ({ ...(await sessionReport(treeOf(client, id))), key }));
  return { sessions, totals };
}

type RunStart = Partial<stored.StoredRunInput & stored.SubworkflowInput>;

/** Keeps the events of one workflow that started something that has not ended. */
class InFlightEvents {
  private readonly open = new Map<number, Extract<HistoryEvent, { summary: unknown }>>();

  read(event: HistoryEvent): void {
    if (event.type === "started") this.open.clear();
    if (event.type === "child_requested" && event.workflowType === "curfewBudget") return;
    if ("summary" in event) this.open.set(event.number, event);
    if ("opened" in event) this.open.delete(event.opened);
  }

  /** What is in flight, in the words of the Web UI's summaries. */
  async list() {
    const all = await mapSome([...this.open.values()], async ({ summary, at }) => {
      const what = await summary();
      return what && !Object.values(TIMERS).includes(what) ? { what: what.replaceAll("`", ""), since: iso(at) } : [];
    });
    return all.flat();
  }
}
