// Shows one recorded conversation to the guards, a step at a time.
import { LRUCache } from "lru-cache";
import { callKey, describe } from "../core/guards/fingerprint.js";
import { type GuardEvent, type GuardStop, guard, initialGuards, type Verdict } from "../core/guards/index.js";
import type { Limits, ToolResult } from "../core/stored/index.js";
import { plural } from "../core/text.js";
import { type LogStep, quoted, type RecordedCall, type RecordedReply, type RecordedResult } from "../formats/steps.js";

/** What the guards would have done with one transcript. */
export interface AuditReport {
  id: string;
  /** `call` is where the session is stopped, counting tool calls from 1. */
  stop: { reason: GuardStop["reason"] | "max_agent_iterations"; call: number; message: string } | null;
  /** The first hundred warnings before the stop. */
  warnings: { call: number; what: string }[];
  calls: number;
  /** The calls after the stop. */
  calls_saved: number;
  /** The place and cause of the first thing that could not be read. The other fields then tell only of the rest. */
  not_understood?: string;
}

const WARNINGS_KEPT = 100;
const RESULTS_KEPT = 100;
const MOST_PARALLEL = 1000;

export class Replay {
  private state = initialGuards();
  private readonly warnings: AuditReport["warnings"] = [];
  private stop: AuditReport["stop"] = null;
  private calls = 0;
  /** The model calls since a person last spoke. */
  private replies = 0;
  /** Tells a result that is logged twice from one whose call was not read. */
  private readonly callIds = new Set<string>();
  private results = 0;
  /** The calls that may have no result yet, because the recording ends with them. */
  private lastCalls = 0;
  /** The latest reply, whose results may come in any order, so it is judged when the conversation moves on. */
  private open: { id?: string; answers?: boolean; calls: { call: RecordedCall; got?: RecordedResult }[] } | undefined;
  /** Stands in for the result of a call that curfew withheld, and that other limits would let run. */
  private readonly lastResults = new LRUCache<string, ToolResult>({ max: RESULTS_KEPT });

  constructor(private readonly limits: Limits) {}

  /** Gives the cause if the step makes no sense here. */
  add(step: Exclude<LogStep, { cause: string }>): string | undefined {
    if (step.kind === "result") return this.addResult(step);
    if (step.kind === "reply") return this.addReply(step);
    this.closeReply();
    if (step.kind === "person") this.replies = 0;
    this.tell({ type: step.kind === "person" ? "user" : "compacted" });
    return undefined;
  }

  /** After `finish`. The guards judge results, so a recording that lacks most of them would pass whatever it did. */
  missingResults(): string | undefined {
    const missing = this.calls - this.results;
    if (missing - this.lastCalls <= this.results) return undefined;
    return `no result was found for ${missing} of its ${plural(this.calls, "tool call")}`;
  }

  finish(id: string): AuditReport {
    this.closeReply();
    const { stop, warnings, calls } = this;
    return { id, stop, warnings, calls, calls_saved: stop ? calls - stop.call : 0 };
  }

  private addResult(step: RecordedResult): string | undefined {
    const waiting = this.open?.calls.find(
      ({ call, got }) => !got && (step.call === "" || call.id === "" || call.id === step.call),
    );
    if (waiting) waiting.got = step;
    if (waiting || this.callIds.has(step.call)) return undefined;
    return `a tool result${step.call && ` for ${quoted(step.call)}`} follows no call that audit could read`;
  }

  private addReply({ id, piece, calls, answers }: RecordedReply): string | undefined {
    let { open } = this;
    const pending = open?.calls ?? [];
    const inner = calls.find((call) => call.role === "inner");
    // Codex also logs a call that the model made directly in the form of a script's call.
    if (inner && this.callIds.has(inner.id)) return undefined;
    const same = inner ? pending.some(({ call }) => call.role === "script") : id !== undefined && open?.id === id;
    const unanswered = pending.length < MOST_PARALLEL && !pending.some(({ got }) => got);
    // Some harnesses log parallel calls as a message each, and all the results after them.
    const joins = same || (unanswered && (piece || Boolean(pending[0]?.call.id)));
    if (!open || !joins) {
      this.closeReply();
      this.checkIterations();
      this.replies++;
      this.tell({ type: "reply" });
      open = this.open = { id, answers, calls: [] };
    }
    const logged = new Set(same ? open.calls.map(({ call }) => call.id) : []);
    for (const call of calls) {
      if (call.id === "" || !logged.has(call.id)) open.calls.push({ call });
      if (call.id !== "") this.callIds.add(call.id);
    }
    if (calls.length > 0) this.lastCalls = calls.length + (same ? this.lastCalls : 0);
    return calls.some((call) => call.tool === "") ? "a tool call has no name where audit looks for one" : undefined;
  }

  private closeReply(): void {
    const { calls = [], answers } = this.open ?? {};
    this.open = undefined;
    const last = calls.findLast(({ call }) => call.role === "inner")?.got?.result;
    for (const { call, got } of calls) {
      // A script's calls stand for it, unless it failed though they did not.
      if (call.role === "script" && last && (last.error || !got?.result.error)) continue;
      this.calls++;
      if (got || call.mayHang) this.results++;
      const waits = got?.pending || (call.polls && !got?.result.error);
      if (!this.stop && !waits) this.record(call, this.judge(call, got));
    }
    // Results are for the model to read, so it would be called again.
    if (calls.length > 0 && !answers) this.checkIterations();
  }

  private checkIterations(): void {
    const most = this.limits.max_agent_iterations;
    if (this.stop || this.replies < most) return;
    const message = `The agent had not finished after ${plural(most, "model call")} (max_agent_iterations: ${most}).\nRaise max_agent_iterations, or give it a smaller task.`;
    this.stop = { reason: "max_agent_iterations", call: this.calls, message };
  }

  /** A recorded result is used as it stands, even where a live session would have withheld the call. */
  private judge(call: RecordedCall, got: RecordedResult | undefined): Verdict {
    if (got && !got.withheld) {
      // Only curfew's own transcripts say whether a call was withheld.
      if (got.withheld === false) this.lastResults.set(callKey(call), got.result);
      return this.tell({ type: "result", call, result: got.result, delegated: got.delegated });
    }
    const verdict = this.tell({ type: "call", call });
    const result = verdict.kind === "go" && got ? this.lastResults.peek(callKey(call)) : undefined;
    return result ? this.tell({ type: "result", call, result }) : verdict;
  }

  private record(call: RecordedCall, verdict: Verdict): void {
    if (verdict.kind === "stop") this.stop = { reason: verdict.reason, call: this.calls, message: verdict.message };
    if (verdict.kind === "warn" && this.warnings.length < WARNINGS_KEPT)
      this.warnings.push({ call: this.calls, what: describe(call) });
  }

  private tell(event: GuardEvent): Verdict {
    const { state, verdict } = guard(this.state, event, this.limits);
    this.state = state;
    return verdict;
  }
}
