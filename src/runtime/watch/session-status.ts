import type { HistoryEvent, HistoryReader } from "../../../activities/history/reader.js";
import type { ModelCall, ModelOutcome } from "../../core/activities.js";
import { type Limits, limitsProblem, resolveLimits } from "../../core/limits.js";
import type { Question } from "../../core/questions.js";
import type { Execution } from "../../core/run.js";
import type { Counters, SessionInput, SessionOptions } from "../../core/session.js";
import { MEMO } from "../../core/status.js";
import { addUsage, NO_USAGE, type Usage } from "../../core/usage.js";
import { msOf } from "./executions.js";

/** What a session's input holds, after continue-as-new too. */
type Input = Partial<SessionInput> & {
  curfew?: Partial<SessionOptions> & {
    state?: {
      limits: Limits;
      usage: Usage;
      iterations: number;
      toolCalls: number;
      warnings: number;
      lastWarning?: string;
      clock: { usedMs: number; since?: number };
    };
  };
};

const NO_COUNTS: Counters = {
  iterations: 0,
  tool_calls: 0,
  repeats: 0,
  consecutive_denials: 0,
  warnings: 0,
  seconds: 0,
};
/** A limit may be any number, but a date may not. */
const MAX_SECONDS = 100 * 365 * 24 * 3600;

/** Works out what the `status` query would say from the events of a session's latest run. */
export class SessionReading {
  limits = resolveLimits();
  usage: Usage = NO_USAGE;
  lastWarning: string | null = null;
  private counts = NO_COUNTS;
  private timeoutSeconds = MAX_SECONDS;
  /** `since` is absent while a person is awaited. */
  private clock: { usedMs: number; since?: number } = { usedMs: 0 };
  private modelCall?: { eventId: string; activityId: string };

  constructor(
    private readonly reader: HistoryReader,
    private readonly id: string,
  ) {}

  /** In ms since 1970. */
  get deadline(): number | undefined {
    const { usedMs, since } = this.clock;
    const seconds = Math.min(this.limits.max_session_seconds, this.timeoutSeconds, MAX_SECONDS);
    return since && since + seconds * 1000 - usedMs;
  }

  countersAt(at: number): Counters {
    return { ...this.counts, seconds: Math.round(this.usedAt(at)) / 1000 };
  }

  async read(event: HistoryEvent): Promise<void> {
    const { reader, id } = this;
    const at = msOf(event.eventTime);
    const {
      workflowExecutionStartedEventAttributes: started,
      workflowExecutionUpdateAcceptedEventAttributes: accepted,
      workflowExecutionSignaledEventAttributes: signal,
      workflowPropertiesModifiedEventAttributes: modified,
    } = event;
    if (started) this.begin((await reader.value<Input | null>(started.input, id)) ?? {}, at);
    const update = accepted?.acceptedRequest?.input;
    if (update?.name === "set_limits") this.limits = resolveLimits(this.limits, await reader.value(update.args, id));
    const questions = modified && (await reader.memo<Question[]>(modified.upsertedMemo, MEMO.questions, id));
    if (questions) this.setAwaiting(questions.length > 0, at);
    const report = signal?.signalName === "curfewReport" ? await reader.value<Report>(signal.input, id) : undefined;
    if (report?.awaiting !== undefined) this.setAwaiting(report.awaiting, at);
    if (report?.usage) this.usage = addUsage(this.usage, report.usage);
    await this.readActivity(event, at);
  }

  private begin({ limits, curfew }: Input, at: number): void {
    const { state, timeoutSeconds = MAX_SECONDS } = curfew ?? {};
    this.timeoutSeconds = timeoutSeconds;
    this.limits = state?.limits ?? resolveLimits(limitsProblem(limits) ? {} : limits);
    this.clock = state?.clock ?? { usedMs: 0, since: at };
    if (!state) return;
    const { usage, iterations, toolCalls, warnings, lastWarning = null } = state;
    this.usage = usage;
    this.lastWarning = lastWarning;
    this.counts = { ...this.counts, iterations, tool_calls: toolCalls, warnings };
  }

  private async readActivity(event: HistoryEvent, at: number): Promise<void> {
    const { reader, id, modelCall } = this;
    const { activityTaskScheduledEventAttributes: scheduled, activityTaskCompletedEventAttributes: completed } = event;
    if (completed && String(completed.scheduledEventId) === modelCall?.eventId) {
      const outcome = await reader.value<ModelOutcome>(completed.result, id, modelCall.activityId);
      if (outcome && "usage" in outcome && outcome.usage) this.usage = addUsage(this.usage, outcome.usage);
      if (outcome?.kind === "reply") this.counts = { ...this.counts, iterations: this.counts.iterations + 1 };
    }
    const name = scheduled?.activityType?.name;
    if (name !== "curfewModel" && name !== "curfewRecord") return;
    const activityId = scheduled?.activityId ?? "";
    const { entries, progress } = (await reader.value<Partial<ModelCall>>(scheduled?.input, id, activityId)) ?? {};
    this.lastWarning = entries?.findLast((entry) => entry.role === "warning")?.text ?? this.lastWarning;
    if (!progress) return;
    this.modelCall = { eventId: String(event.eventId), activityId };
    this.counts = progress.counters;
    this.usage = progress.usage;
    this.clock = { usedMs: progress.counters.seconds * 1000, since: at };
  }

  private usedAt(at: number): number {
    const { usedMs, since = at } = this.clock;
    return usedMs + Math.max(0, at - since);
  }

  private setAwaiting(awaiting: boolean, at: number): void {
    this.clock = { usedMs: this.usedAt(at), since: awaiting ? undefined : at };
  }
}

interface Report {
  awaiting?: boolean;
  usage?: Usage;
}

/** The counters and usage at a session's latest model call. It reads only the end of the history. */
export async function latestProgress(
  reader: HistoryReader,
  execution: Execution,
): Promise<ModelCall["progress"] | undefined> {
  for await (const { activityTaskScheduledEventAttributes: scheduled } of reader.backwards(execution)) {
    if (scheduled?.activityType?.name !== "curfewModel") continue;
    return (await reader.value<ModelCall>(scheduled.input, execution.id, scheduled.activityId ?? ""))?.progress;
  }
  return undefined;
}
