import {
  CancellationScope,
  getExternalWorkflowHandle,
  isCancellation,
  setCurrentDetails,
  sleep,
  workflowInfo,
} from "@temporalio/workflow";
import type { Failure } from "../../src/core/failure.js";
import { guard, guardCounters } from "../../src/core/guards/index.js";
import type { GuardEvent, Verdict } from "../../src/core/guards/types.js";
import type { Json } from "../../src/core/json.js";
import type { Question } from "../../src/core/questions.js";
import type { Counters, ExactSessionResult, SessionOptions } from "../../src/core/session.js";
import type { SessionStatus } from "../../src/core/status.js";
import { abridged, Desk } from "../common/desk.js";
import { errand, type Route, YEAR_MS } from "../common/dispatch.js";
import type { Lifecycle } from "../common/lifecycle.js";
import { Clock } from "./clock.js";
import { type Report, reportSignal } from "./delegate.js";
import { describeSession } from "./details.js";
import { Log } from "./log.js";
import type { Replied } from "./model.js";
import type { SessionState, StoredInput } from "./state.js";

/** One run of a session: its state, and the parts that act on it. */
export class Session {
  readonly options: Partial<SessionOptions>;
  readonly clock: Clock;
  readonly log: Log;
  /** The host has let the call in flight wait. */
  hostAway = false;
  /** When the wait for a rate limit or a retry began. */
  waitingSince?: number;
  /** A call that aborts itself at the deadline may be back before the timer. */
  lastInFlight?: string;
  /** Its outcome is settled, so it takes no more messages or limits. */
  leaving = false;
  private readonly desk: Desk;
  private readonly inFlight = new Set<{ what: string }>();

  constructor(
    readonly input: StoredInput,
    readonly state: SessionState,
    private readonly life: Lifecycle,
  ) {
    this.options = input.curfew ?? {};
    this.clock = new Clock(state.clock, () =>
      Math.min(state.limits.max_session_seconds, this.options.timeoutSeconds ?? Number.POSITIVE_INFINITY),
    );
    this.log = new Log(state.log);
    this.desk = new Desk(state, state.lineage, () => this.show());
  }

  get counters(): Counters {
    const { iterations, toolCalls, warnings, guards } = this.state;
    const seconds = Math.round(this.clock.elapsedMs) / 1000;
    return { iterations, tool_calls: toolCalls, ...guardCounters(guards), warnings, seconds };
  }

  get status(): SessionStatus {
    const { limits, usage, lastWarning = null } = this.state;
    const { deadline } = this.clock;
    return {
      kind: "session",
      counters: this.counters,
      limits,
      deadline: deadline === undefined ? null : new Date(deadline).toISOString(),
      in_flight: [...this.inFlight].map(({ what }) => what),
      questions: [...this.desk.open, ...this.desk.below],
      usage,
      last_warning: lastWarning,
    };
  }

  /** Brings the Web UI's details up to date. It adds nothing to the history. */
  show(ending?: string): void {
    setCurrentDetails(describeSession(this.status, ending));
  }

  /** Tells the guards, and gives their verdict. */
  observe(event: GuardEvent): Verdict {
    const { state, verdict } = guard(this.state.guards, event, this.state.limits);
    this.state.guards = state;
    if (verdict.kind === "warn") {
      this.state.warnings++;
      this.state.lastWarning = verdict.text;
    }
    return verdict;
  }

  /** Runs `work`, showing it as in flight. */
  async doing<Result>(what: string, work: () => Promise<Result>): Promise<Result> {
    const item = { what };
    this.inFlight.add(item);
    this.lastInFlight = what;
    this.show();
    try {
      return await work();
    } finally {
      this.inFlight.delete(item);
    }
  }

  route(label: string): Route {
    this.hostAway = false;
    const onHostAway = (): void => {
      this.hostAway = true;
    };
    return { lineage: this.state.lineage, label, onHostAway };
  }

  /** Waits for a provider. The clock runs, and a stop at the deadline says how much of it went on this. */
  async wait(ms: number, why: string): Promise<void> {
    const since = Date.now();
    this.waitingSince = since;
    await this.doing(why, () => sleep(Math.ceil(Math.min(Math.max(ms, 1), YEAR_MS)), { summary: why }));
    this.state.waitedMs += Date.now() - since;
    this.waitingSince = undefined;
  }

  /** Asks a person, with the clock stopped. Gives undefined if `seconds` pass with no answer. */
  async ask(question: Omit<Question, "id">, seconds?: number): Promise<string | undefined> {
    this.clock.setRunning(false);
    const [answer] = await Promise.all([
      this.desk.ask(question, seconds),
      this.report({ questions: this.desk.open.map(abridged) }),
    ]);
    this.clock.setRunning(true);
    await this.report({ questions: [] });
    return answer?.value;
  }

  /** Takes note of what a sub-agent asks. The clock stands still meanwhile, as do those of the sessions above. */
  async relay(questions: Question[]): Promise<void> {
    if (questions.length === 0 && this.desk.below.length === 0) return;
    this.desk.below = questions;
    this.clock.setRunning(questions.length === 0);
    this.show();
    await this.report({ questions });
  }

  continueAsNew(): Promise<never> {
    // The prompt is in the transcript by now.
    return this.life.continueAsNew(() => ({
      ...this.input,
      prompt: "",
      curfew: { ...this.options, state: this.state },
    }));
  }

  async finish({ entry, answer }: Replied): Promise<ExactSessionResult> {
    await CancellationScope.nonCancellable(() => this.leave());
    this.show("Finished.");
    const json = answer?.json;
    const output = json === undefined ? entry.text : (JSON.parse(json) as Json);
    const exact = this.options.file && json !== undefined && json !== JSON.stringify(output);
    return { output, usage: this.state.usage, counters: this.counters, ...(exact && { exact: json }) };
  }

  async explain(failure: Failure): Promise<Failure> {
    const { counters } = this;
    await this.leave();
    this.show(failure.message);
    const { usage, lastText, lastCalls } = this.state;
    return { ...failure, counters, usage, last_text: lastText, last_calls: lastCalls };
  }

  /** Moves people's messages into the transcript. */
  deliver(): void {
    for (const text of this.state.inbox.splice(0)) {
      this.log.write({ role: "user", text });
      this.observe({ type: "user" });
    }
  }

  /** Puts what is unsent in the history, for a follow-up to find, and tells the parent session what was spent. */
  private async leave(): Promise<void> {
    const { usage, guards, inbox } = this.state;
    this.leaving = true;
    // With no transcript yet, a follow-up goes on from this session's own `continue_from`.
    if (this.log.ref.count > 0) for (const text of inbox.splice(0)) this.log.write({ role: "user", text });
    const entries = this.log.take();
    await Promise.all([
      this.report({ usage, denials: guards.denials }),
      entries.length > 0 && errand("curfewRecord", { entries }, "save the last messages").catch(ignoreLoss),
    ]);
  }

  private async report(report: Report): Promise<void> {
    const { parent, workflowId } = workflowInfo();
    if (!this.options.depth || !parent) return;
    await getExternalWorkflowHandle(parent.workflowId).signal(reportSignal, workflowId, report).catch(ignoreLoss);
  }
}

/** A parent that has gone, or a record that cannot be made, must not change how the session ends. */
function ignoreLoss(error: unknown): void {
  if (isCancellation(error)) throw error;
}
