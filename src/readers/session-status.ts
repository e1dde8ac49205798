import { isObject } from "../core/json.js";
import { underCeilings } from "../core/limits/layers.js";
import { limitsProblem, resolveLimits, startingLimits } from "../core/limits/settings.js";
import { rulesOf } from "../core/rules/index.js";
import { modelCallsIn } from "../core/session/coding-agent.js";
import { sessionInputProblem } from "../core/session/input.js";
import { initialState, Session } from "../core/session/session.js";
import type { Counters, StoredSessionInput } from "../core/stored/index.js";
import type { EventOf, HistoryEvent } from "../history/events.js";

/** A session as its latest run's events show it. The workflow has put its counters there, so none is counted here. */
export class SessionReading {
  /** When the last event was read, or the time to ask about. */
  now: number;
  readonly session: Session;
  private told: Counters;
  /** The session may refuse a change that it has received, and so puts those that it makes in a memo. */
  private tellsLimits = false;

  private constructor(input: StoredSessionInput, id: string, at: number) {
    this.now = at;
    const state = input.curfew?.state ?? initialState(input, { id, at, key: "" });
    this.session = new Session(input, state, { now: () => this.now, newId: () => "" });
    this.told = this.session.counters;
  }

  static async begin(started: EventOf<"started">, id: string): Promise<SessionReading> {
    const input = await started.input<StoredSessionInput>();
    const usable = input && !sessionInputProblem(input) && (started.continues || !input.curfew?.state);
    return new SessionReading(usable ? input : { prompt: "" }, id, started.at);
  }

  get counters(): Counters {
    return { ...this.told, seconds: this.session.counters.seconds };
  }

  async read(event: HistoryEvent): Promise<void> {
    const { state, clock, input, options } = this.session;
    this.now = event.at;
    switch (event.type) {
      case "rules_marked":
        this.session.rules = rulesOf(event.version);
        this.tellsLimits = !!rulesOf(event.version).checksChanges;
        if (!input.curfew?.state)
          state.limits = startingLimits(rulesOf(event.version), input.limits, options.timeoutSeconds);
        break;
      case "limits_set": {
        const limits = await event.limits();
        if (!this.tellsLimits && !limitsProblem(limits))
          state.limits = underCeilings(resolveLimits(state.limits, limits), state.ceilings);
        break;
      }
      // A timer that no task has taken up shows that there is no worker.
      case "timer_fired":
        state.clock.dueAt ??= event.at;
        break;
      case "task_ended":
        clock.setRunning(state.clock.since !== undefined);
        break;
      case "memos_set": {
        state.limits = resolveLimits(state.limits, await event.memo("curfewLimits"));
        const questions = await event.memo("curfewQuestions");
        if (questions) clock.setRunning(questions.length === 0);
        const wait = await event.memo("curfewProviderWait");
        if (wait !== undefined && clock.working) clock.setRunning(!wait);
        this.take(await event.memo("curfewCounters"));
        break;
      }
      case "reported": {
        const report = await event.report();
        if (!isObject(report)) break;
        if ("questions" in report) clock.setRunning(!report.questions?.length);
        else if ("waiting" in report) clock.setRunning(!report.waiting);
        break;
      }
      case "child_ended":
        clock.setRunning(true);
        break;
      case "activity_scheduled":
        return this.readCall(event);
      case "activity_completed": {
        const outcome = event.name === "curfewModel" ? await event.result() : undefined;
        if (outcome?.kind === "ceilings") this.session.keepTo(outcome.ceilings);
        if (outcome && outcome.kind !== "cut" && outcome.kind !== "passed_on")
          this.told = { ...this.told, iterations: this.told.iterations + modelCallsIn(outcome, this.session) };
      }
    }
  }

  private async readCall(event: EventOf<"activity_scheduled">): Promise<void> {
    const { state } = this.session;
    if (event.name === "curfewTool") return this.take((await event.input())?.counters);
    const input = event.name === "curfewModel" || event.name === "curfewRecord" ? await event.input() : undefined;
    if (!input || !("entries" in input || "progress" in input)) return;
    state.lastWarning = input.entries?.findLast((entry) => entry.role === "warning")?.text ?? state.lastWarning;
    if ("progress" in input) this.take(input.progress.counters);
  }

  private take(counters: Counters | undefined): void {
    if (!counters) return;
    const { clock } = this.session.state;
    this.told = counters;
    Object.assign(clock, { usedMs: counters.seconds * 1000, since: clock.since && this.now });
  }
}
