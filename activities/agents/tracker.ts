// An agent's calls, as its protocol, its hook and its logs tell of them, and the hooks that wait for the session.
import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { HookMessage } from "../../src/agents/hook.js";
import { attempt } from "../../src/core/errors.js";
import { GO, type Verdict } from "../../src/core/guards/index.js";
import { unflaggedResult } from "../../src/formats/results.js";
import { AgentCall } from "./calls.js";
import type { Agent } from "./launch.js";
import { Logs } from "./logs.js";
import type { Meter } from "./meter.js";

/** A call that has neither ended nor asked by then is reported as it runs. */
export const QUICK_MS = 500;
const ENDING = "This call was not run, since the turn has ended.";

export class Tracker {
  /** The conversation's id, and what its model has written since its last call. */
  id?: string;
  text = "";
  readonly calls = new Map<string, AgentCall>();
  /** What the model is to read before its next reply. */
  note?: string;
  /** Whether the hook has been heard. */
  hooked = false;
  /** The hooks that wait for the session to catch up. With `replies`, a model call comes next. */
  readonly holds: { replies: boolean; release(verdict: Verdict): void }[] = [];
  private readonly logs = new Logs((line) => this.agent.quirks.useIn?.(line) ?? {});

  constructor(
    private readonly agent: Agent,
    private readonly folder: string,
    private readonly meter: Meter,
    private readonly env = { ...process.env, ...agent.env },
  ) {}

  /** `working`: a turn is under way. */
  heed({ from, events, log, used, asks }: HookMessage, answer: (verdict: Verdict) => void, working: boolean): void {
    const event = events.findLast(({ type }) => type !== "user" && type !== "compacted");
    const refuse = (text?: string) => answer(text === undefined ? GO : { kind: "warn", text });
    this.hooked = true;
    if (used) this.meter.record(used);
    this.count(log);
    if (asks) this.hold(this.callOf({ toolCallId: asks }), { by: "request", answer: refuse });
    else if (event?.type === "call") {
      const call = this.callOf({ toolCallId: event.id ?? "" }, (found) => found.hooked !== undefined);
      call.takeHook(event.call, from === this.id ? undefined : from, log);
      this.hold(call, { by: "hook", answer: refuse });
    } else if (event && working) {
      if (event.type === "result") this.calls.get(event.id ?? "")?.endWith(event.result);
      else this.meter.called = true;
      this.holds.push({ replies: event.type === "reply", release: answer });
    } else answer(GO);
  }

  hold(call: AgentCall, asking: AgentCall["asking"]): void {
    call.answer(ENDING);
    if (call.stage === "done") call.stage = "left";
    call.asking = asking;
  }

  /** Gives the meter, once it has what the logs have gained. */
  count(told?: string): Meter {
    const { logs, id = "", agent, folder, env } = this;
    for (const place of attempt(() => agent.quirks.logs?.({ id, told, folder, env })) ?? []) logs.places.add(place);
    for (const { path, result, ...use } of logs.read()) {
      if (result === undefined) this.meter.record(use);
      // A patch that does not apply, or a command that a rule forbids, ends only in the log.
      else
        for (const call of this.calls.values())
          if (call.hooked?.log === path && !call.asking) call.endWith(unflaggedResult(result));
    }
    return this.meter;
  }

  /** Lets the hooks go that wait for the session to catch up. */
  release(): void {
    // The protocol may tell of a result later than the hook, and the guards must see it before the model does.
    const settling = [...this.calls.values()].some((call) => call.settles(QUICK_MS));
    for (const { release } of settling && this.holds.some(({ replies }) => replies) ? [] : this.holds.splice(0)) {
      release(this.note ? { kind: "warn", text: this.note } : GO);
      this.note = undefined;
    }
  }

  refuseAll(): void {
    for (const call of this.calls.values()) call.answer(ENDING);
    for (const { release } of this.holds.splice(0)) release(GO);
  }

  /** The call that the workflow should hear of next, if there is one yet. */
  nextCall(working: boolean): AgentCall | undefined {
    const slow = ({ firmAt = Infinity, kind }: AgentCall) => kind !== "edit" && performance.now() - firmAt > QUICK_MS;
    return [...this.calls.values()].find((call) => {
      if (call.endedAt || call.asking) return call.stage === "new" || call.stage === "left";
      return call.stage === "new" && (slow(call) || (call.firmAt && !working));
    });
  }

  callOf(update: ToolCallUpdate, isEarlier = (_: AgentCall) => false): AgentCall {
    const id = this.agent.quirks.callId?.(update.toolCallId) ?? update.toolCallId;
    const found = this.calls.get(id);
    const known = found && !isEarlier(found) ? found : undefined;
    const call = known ?? new AgentCall(update, this.text, this.agent.quirks);
    if (!known) this.text = "";
    if (found && !known && found.stage !== "done") this.calls.set(crypto.randomUUID(), found);
    this.calls.set(id, call);
    call.take(update, !known);
    return call;
  }
}
