import * as wf from "@temporalio/workflow";
import { bytesIn, ROOM } from "../../src/core/attachments.js";
import { holderOf } from "../../src/core/session/coding-agent.js";
import type { Effects, Pause } from "../../src/core/session/effects.js";
import type { Session } from "../../src/core/session/session.js";
import { REPORT_SIGNAL, type SessionStatus } from "../../src/core/status.js";
import type * as stored from "../../src/core/stored/index.js";
import { clip, oneLine } from "../../src/core/text.js";
import { addUsage } from "../../src/core/usage.js";
import { Asker, abridged } from "../common/asker.js";
import { explained } from "../common/children.js";
import { dispatch, type Placement } from "../common/dispatch.js";
import { failureIn, ignoreLoss } from "../common/failures.js";
import { childId } from "../common/ids.js";
import { historyIsLong } from "../common/lifecycle.js";
import { notice } from "../common/notices.js";
import { code, describeSession, index, searchAttributes, setMemos, summary } from "../common/visibility.js";
import { handOver } from "./hand-over.js";
import { pauseWords, Timekeeper } from "./timekeeper.js";

/** About 100 turns, which a worker replays in well under a second. */
const EVENTS_PER_RUN = 1300;

/** The end of a wait is shown anew when it has moved by this much. */
const DRIFT_MS = 5000;

const reportSignal = wf.defineSignal<[from: string, stored.SubAgentReport]>(REPORT_SIGNAL);

/** The loop's effects as Temporal's activities, timers and children, and what the session shows of them. */
export class TemporalEffects implements Effects {
  /** What is in flight, or else what last was. */
  lastDoing?: string;
  private readonly asker: Asker;
  private readonly inFlight = new Set<{ what: string }>();
  readonly time: Timekeeper;
  private providerWait?: stored.ProviderWait;
  /** The parent session has been told that this one's clock stands still. */
  private excused = false;
  /** What a sub-agent's clock showed when this one was stopped for its wait. */
  private belowSeconds?: number;
  /** What the latest sub-agent has reported of its calls. */
  private callsBelow?: stored.CallTally;
  /** What is in the payload store does not count towards the history's size, yet a replay loads it all. */
  private attachedBytes = 0;

  constructor(private readonly session: Session) {
    this.time = new Timekeeper(session);
    const counters = () => (session.rules.tellsReaders ? session.counters : undefined);
    this.asker = new Asker(session.state, session.state.lineage, () => this.show(), counters);
  }

  get status(): SessionStatus {
    const { state, clock, counters } = this.session;
    const { limits, usage, lastWarning = null } = state;
    return {
      kind: "session",
      counters,
      limits,
      deadline: clock.deadline === undefined ? null : new Date(clock.deadline).toISOString(),
      in_flight: [...this.inFlight].map(({ what }) => what),
      questions: [...this.asker.open, ...this.asker.below],
      usage,
      last_warning: lastWarning,
      provider_wait: this.providerWait,
    };
  }

  /** Brings the Web UI's details up to date. It adds nothing to the history. */
  show(ending?: string): void {
    wf.setCurrentDetails(describeSession(this.status, ending));
  }

  async callModel(call: stored.ModelCall) {
    const { state, log } = this.session;
    const label = `model call ${state.iterations + 1}`;
    const { historyLength } = wf.workflowInfo();
    const outcome = await this.doing(label, () => dispatch("curfewModel", call, this.placement(label))).catch(
      (error) => {
        // An activity that is cancelled in the task that made it leaves no trace, so its input is not in the history.
        if (wf.workflowInfo().historyLength === historyLength) log.restore(call.entries ?? []);
        throw error;
      },
    );
    const lacking = outcome.kind === "wait" && outcome.mismatch;
    if (!lacking) return outcome;
    if (lacking.count === log.ref.count && lacking.checksum === log.ref.checksum) throw new Error(lacking.message);
    // The code has been mended since. The history holds the entries that the faulty code sent, and not these.
    log.restore(call.entries ?? []);
    return outcome;
  }

  async runTool(run: stored.ToolRun) {
    const { tool, args } = run.call;
    const placement = this.placement(code(`${tool} ${oneLine(args, 110)}`, 110));
    const outcome = await this.doing(`a call to ${clip(tool, 80)}`, () => dispatch("curfewTool", run, placement));
    if (outcome.kind === "result") this.attachedBytes += bytesIn(outcome.entry.attachments);
    return outcome;
  }

  handOver(work: stored.HandOver, run: stored.ToolRun) {
    return this.doing(`a call to ${clip(run.call.tool, 80)}`, () => handOver(work, run));
  }

  runCheck(run: stored.CheckRun) {
    return this.doing("its check", () => dispatch("curfewRunCheck", run, this.placement("check")));
  }

  async delegate(input: stored.StoredSessionInput) {
    const { state, options } = this.session;
    const workflowId = childId(`delegate/${++state.delegations}`);
    const { usage: before } = state;
    this.callsBelow = undefined;
    wf.setHandler(reportSignal, async (from, report) => {
      // Anyone can send a signal, and an error in its handler would block the workflow.
      if (from === workflowId) await this.takeReport(report).catch(() => undefined);
    });
    const start = (): Promise<stored.SessionResult> =>
      wf.executeChild("agentSession", {
        workflowId,
        args: [input],
        parentClosePolicy: "REQUEST_CANCEL",
        workflowTaskTimeout: wf.workflowInfo().taskTimeoutMs,
        staticSummary: summary(`sub-agent: ${code(input.prompt, 100)}`),
        searchAttributes: searchAttributes(state.lineage, {
          CurfewFile: options.file?.name,
          CurfewAgent: options.agent,
        }),
      });
    try {
      const { output } = await this.doing(`the work of the sub-agent ${workflowId}`, start);
      return { answer: String(output), calls: this.callsBelow };
    } catch (error) {
      if (wf.CancellationScope.current().consideredCancelled) throw error;
      const failure = failureIn(await explained(error, workflowId, state.lineage), state.lineage);
      // A sub-agent that was terminated has sent no report.
      if (state.usage === before && failure.usage && this.session.rules.recoversChildren)
        state.usage = addUsage(before, failure.usage);
      return { failure, calls: this.callsBelow };
    } finally {
      wf.setHandler(reportSignal, undefined);
      // The sub-agent may have been cancelled while it waited for a person.
      await this.relay([]);
      await this.relayWait(false, this.belowSeconds);
    }
  }

  async ask(question: Omit<stored.Question, "id">, seconds?: number): Promise<string | undefined> {
    const { clock } = this.session;
    clock.setRunning(false);
    const [answer] = await Promise.all([
      this.asker.ask(question, seconds),
      this.report({ questions: this.asker.open.map(abridged) }),
    ]);
    clock.setRunning(true);
    await this.report({ questions: [] });
    this.session.state.answeredBy = answer?.by;
    return answer?.value;
  }

  async wait(ms: number, pause: Pause): Promise<void> {
    const waiting = this.doing(pauseWords(pause), () => this.time.wait(ms, pause));
    await Promise.all([waiting, this.tellExcused(pause.excused === true)]);
  }

  async showWait(wait?: stored.ProviderWait): Promise<void> {
    const shown = this.providerWait ?? this.session.state.struggle.absence;
    const drift = Math.abs(Date.parse(wait?.until ?? "") - Date.parse(this.providerWait?.until ?? ""));
    if (wait ? !(drift < DRIFT_MS && wait.cause === shown?.cause) : shown) {
      this.providerWait = wait;
      setMemos({ curfewProviderWait: wait ?? false });
    }
    if (!wait) await this.tellExcused(false);
  }

  notice = notice;

  async pauseAfterCut(): Promise<void> {
    const { leftMs } = this.session.clock;
    if (leftMs > 0) await wf.sleep(Math.min(leftMs, 250), { summary: "after an interrupted call" });
  }

  index(): void {
    index(this.session.state.lineage, { CurfewAgent: this.session.options.agent });
  }

  historyIsLong = (): boolean => historyIsLong(EVENTS_PER_RUN) || this.attachedBytes > ROOM.bytes;

  random = (): number => Math.random();

  outOfTime(): Error {
    return this.time.outOfTime(this.status.in_flight.slice(0, 3).join(", ") || this.lastDoing);
  }

  /** Tells the parent session, if there is one. */
  async report(report: stored.SubAgentReport): Promise<void> {
    const { parent, workflowId } = wf.workflowInfo();
    if (!this.session.options.depth || !parent) return;
    await wf.getExternalWorkflowHandle(parent.workflowId).signal(reportSignal, workflowId, report).catch(ignoreLoss);
  }

  private async takeReport(report: stored.SubAgentReport): Promise<void> {
    if ("questions" in report) return this.relay(report.questions);
    if ("waiting" in report) return this.relayWait(report.waiting, report.seconds);
    const { state } = this.session;
    state.usage = addUsage(state.usage, report.usage);
    state.guards = { ...state.guards, denials: report.denials };
    this.callsBelow = report.calls;
  }

  /** Takes note of what a sub-agent asks. The clock stands still meanwhile, as do those of the sessions above. */
  private async relay(questions: stored.Question[]): Promise<void> {
    if (questions.length === 0 && this.asker.below.length === 0) return;
    this.asker.below = questions;
    this.session.clock.setRunning(questions.length === 0);
    this.show();
    await this.report({ questions });
  }

  /** The clock stands still while a sub-agent's does for a provider, and then makes up what that has counted since. */
  private async relayWait(waiting: boolean, seconds = 0): Promise<void> {
    const { clock } = this.session;
    if (waiting === (this.belowSeconds !== undefined) || !Number.isFinite(seconds)) return;
    clock.setRunning(!waiting);
    if (!waiting) clock.credit(((this.belowSeconds ?? 0) - seconds) * 1000);
    this.belowSeconds = waiting ? seconds : undefined;
    await this.tellExcused(waiting);
  }

  private async tellExcused(waiting: boolean): Promise<void> {
    if (waiting === this.excused) return;
    this.excused = waiting;
    await this.report({ waiting, seconds: this.session.counters.seconds });
  }

  /** Runs `work`, showing it as in flight. */
  private async doing<Result>(what: string, work: () => Promise<Result>): Promise<Result> {
    const item = { what };
    this.inFlight.add(item);
    this.lastDoing = what;
    this.show();
    try {
      return await work();
    } finally {
      this.inFlight.delete(item);
    }
  }

  private placement(label: string): Placement {
    return {
      lineage: this.session.state.lineage,
      label,
      nearest: holderOf(this.session.state),
      onHostAway: (ms, promptly) => this.time.hostMissed(ms, promptly),
    };
  }
}
