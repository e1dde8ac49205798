import { type CurfewEvent, unfinishedEvent } from "../core/events.js";
import { CANCELLED, failure } from "../core/failure.js";
import { defined } from "../core/json.js";
import { waitNamedIn } from "../core/rules/v1.js";
import type { Failure, ScriptExit } from "../core/stored/index.js";
import type { HistoryEvent } from "../history/events.js";
import { iso } from "../history/executions.js";

interface OpenStep {
  id: string;
  /** The event that started its activity or its timer. */
  opened: number;
  slot?: string;
  /** The step's activity was lost, which ends the step unless the workflow schedules it again next. */
  failure?: Failure;
}

type StepEnd = ReturnType<typeof unfinishedEvent> | { status: "completed"; reused?: true; exit?: ScriptExit };

const INTERRUPTED = failure("ExecutionError", "The script was interrupted.");

/** Turns the history of a run or an item into the steps that have no child: scripts and waits. */
export class StepEvents {
  /** The step in progress. A workflow runs one at a time. */
  private step?: OpenStep;
  private nextWait?: string;
  private readonly visits = new Map<string, number>();

  constructor(private readonly id: string) {}

  async read(event: HistoryEvent): Promise<CurfewEvent[]> {
    if (event.type === "activity_scheduled" && event.name === "curfewScript") {
      const { slot = "" } = (await event.input()) ?? {};
      if (this.step?.slot !== slot) return this.start("script", slot.replace(/#\d+$/, ""), event, slot);
      this.step = { id: this.step.id, opened: event.number, slot };
      return [];
    }
    if (event.type === "memos_set") this.nextWait = await event.memo("curfewWait");
    const wait = event.type === "timer_started" && (this.nextWait ?? waitNamedIn((await event.summary()) ?? ""));
    if (wait) return this.start("wait", wait, event);
    const events = await this.ending(event);
    const name = event.type === "memos_set" && (await event.memo("curfewReused"));
    return name ? [...events, { type: "reused", id: this.id, at: iso(event.at), name }] : events;
  }

  /** Ends the step in progress, if there is one. */
  abandon(at: number): CurfewEvent[] {
    return this.end(at, unfinishedEvent(this.step?.failure ?? CANCELLED));
  }

  private start(kind: "script" | "wait", name: string, { at, number }: HistoryEvent, slot?: string): CurfewEvent[] {
    this.nextWait = undefined;
    const before = this.abandon(at);
    const visit = (this.visits.get(name) ?? 0) + 1;
    this.visits.set(name, visit);
    const id = `${this.id}/${name}${visit > 1 ? `~${visit}` : ""}`;
    this.step = { id, opened: number, slot };
    return [...before, { type: "started", id, at: iso(at), kind, name, parent: this.id }];
  }

  private async ending(event: HistoryEvent): Promise<CurfewEvent[]> {
    const { step } = this;
    const goesOn = ["activity_scheduled", "child_requested", "memos_set"].includes(event.type);
    if (step?.failure && goesOn) return this.abandon(event.at);
    if (!step || !("opened" in event) || event.opened !== step.opened || event.type === "cancelled") return [];
    if (event.type === "activity_failed") {
      step.failure = (await event.failure?.()) ?? INTERRUPTED;
      return [];
    }
    const outcome = event.type === "activity_completed" && event.name === "curfewScript" && (await event.result());
    if (outcome && outcome.kind === "cut") return this.end(event.at, unfinishedEvent(INTERRUPTED));
    const more =
      outcome && (outcome.kind === "unchanged" ? { reused: true as const } : defined({ exit: outcome.exit }));
    return this.end(event.at, { status: "completed", ...more });
  }

  private end(at: number, outcome: StepEnd): CurfewEvent[] {
    const { step } = this;
    this.step = undefined;
    if (!step) return [];
    return [{ type: "ended", id: step.id, at: iso(at), ...outcome }];
  }
}
