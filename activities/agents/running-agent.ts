// One session's running agent, as a series of events: each call that it makes, and the end of each turn.
import { RequestError } from "@agentclientprotocol/sdk";
import { CurfewError } from "../../src/core/errors.js";
import { defined } from "../../src/core/json.js";
import type { Entry, ModelCall, ModelOutcome, Setup, Usage } from "../../src/core/stored/index.js";
import { INTERRUPTED_RESULT } from "../../src/core/transcript.js";
import { untilAborted } from "../../src/system/wait.js";
import type { RunResult } from "../../src/tools/types.js";
import type { Secrets } from "../common/secrets.js";
import type { Availability } from "../model/availability.js";
import { AgentError, readFault } from "../model/faults.js";
import { withRefusals } from "../process/shell.js";
import type { AgentCall } from "./calls.js";
import type { Conversation, TurnEnd } from "./conversation.js";
import { firstUnread, promptFor } from "./prompts.js";

/** How long a later call waits behind one that is still running. */
const OVERTAKE_MS = 1000;
/** To be read, a warning must interrupt the agent, which wastes a model call. So at most one does in this many calls. */
const CALLS_PER_WARNING = 6;
/** However an agent reports them, no more calls than this count as one reply. */
const MOST_IN_REPLY = 16;
const STILL_RUNNING = "[still running, while the agent goes on. Its result follows when it ends.]";

export type AgentEvent =
  /** The agent has begun a conversation, and is yet to be prompted. */
  | { kind: "began"; conversation: string }
  /** `text` is what its model wrote before the call. `beside`: it wrote the call together with the last one. */
  | { kind: "called"; id: string; call: AgentCall; text: string; beside: boolean; usage: Usage }
  | { kind: "ended"; end: Exclude<TurnEnd, { error: unknown }>; usage: Usage }
  | { kind: "failed"; outcome: ModelOutcome };

export class RunningAgent {
  /** The number of the first entry that the agent has not been given. */
  private unread?: number;
  private cutShort = true;
  /** When the agent's turns began to fail, and when the latest did. */
  private failing?: { since: number; at: number };
  /** The call that the workflow was last told of, and the id that it goes by there. */
  private current?: { call: AgentCall; id: string };
  private inReply = 0;
  private sinceWarning = CALLS_PER_WARNING;

  constructor(
    readonly conversation: Conversation,
    private readonly secrets: Secrets,
    /** Shared with the other sessions of this agent. */
    private readonly availability: Availability,
    /** Told when the agent or one of its calls fails. */
    readonly failed: () => void,
  ) {}

  async next(call: ModelCall, setup: Setup, entries: Entry[], signal: AbortSignal): Promise<AgentEvent> {
    const { conversation } = this;
    try {
      if (conversation.id === undefined) {
        const earlier = entries.findLast((entry) => entry.role === "setup" && entry.conversation) as Setup | undefined;
        const id = await untilAborted(conversation.open(earlier?.conversation), signal);
        // The history must hold the id before the agent does anything.
        if (id !== earlier?.conversation) return { kind: "began", conversation: id };
      }
      await this.deliver(setup, entries);
    } catch (error) {
      const outcome = signal.aborted || error instanceof CurfewError ? undefined : this.failure(error, call);
      await conversation.close();
      if (!outcome) throw error;
      return { kind: "failed", outcome };
    }
    const event = await conversation.until(() => conversation.nextCall() ?? conversation.end, signal);
    if ("text" in event) conversation.end = undefined;
    if ("error" in event) return { kind: "failed", outcome: this.failure(event.error, call) };
    this.failing = undefined;
    this.availability.replied();
    return "text" in event ? this.ended(event) : this.called(event, `call_${call.transcript.count}`);
  }

  /** An agent reads only between its turns, so one that is at work is interrupted. */
  private async deliver(setup: Setup, entries: Entry[]): Promise<void> {
    const { conversation } = this;
    const unread = entries.slice(this.unread ?? firstUnread(entries));
    this.unread = entries.length;
    const last = this.current?.call;
    const open = last?.stage === "reported";
    const refused = open && last.asking !== undefined;
    if (open) last.stage = refused ? "done" : "left";
    const warned = unread.some(({ role }) => role === "warning") && this.sinceWarning >= CALLS_PER_WARNING;
    const idle = !conversation.turn && !conversation.end;
    if (!idle && !refused && !warned && !unread.some(({ role }) => role === "user")) return;
    if (unread.some(({ role }) => role === "warning")) this.sinceWarning = 0;
    if (!(await conversation.cancel())) throw new Error("It took no notice of a cancel: timed out.");
    conversation.prompt(promptFor(setup, entries, unread, idle && this.cutShort));
    [this.cutShort, this.current] = [false, undefined];
  }

  private called(call: AgentCall, id: string): AgentEvent {
    const { meter, agent } = this.conversation;
    const { skipsEqualUsage } = agent.quirks;
    const uncalled = meter.called === false && !skipsEqualUsage;
    const previous = this.current?.call;
    const together = call.stage === "left" || call.startedAt < (previous?.endedAt ?? Infinity) || uncalled;
    const beside = previous !== undefined && together && this.inReply < MOST_IN_REPLY;
    this.inReply = beside ? this.inReply + 1 : 1;
    if (skipsEqualUsage && !beside) meter.assumeCall();
    this.sinceWarning++;
    const text = call.lead;
    [call.stage, call.lead, this.current] = ["reported", "", { call, id }];
    return { kind: "called", id, call, text, beside, usage: meter.take() };
  }

  private ended(end: Exclude<TurnEnd, { error: unknown }>): AgentEvent {
    const { meter, calls } = this.conversation;
    this.current = undefined;
    for (const [id, { stage }] of calls) if (stage !== "left") calls.delete(id);
    return { kind: "ended", end, usage: meter.take() };
  }

  private failure(error: unknown, { outage }: ModelCall): ModelOutcome {
    const { conversation } = this;
    const { title } = conversation.agent.quirks;
    this.failed();
    const { text } = withRefusals({ text: conversation.explain(error) }, conversation.process.refusals);
    const words = this.secrets.hide(text);
    [this.unread, this.cutShort, this.current] = [undefined, true, undefined];
    if (!conversation.alive) return { kind: "fault", fault: "transient", message: `${title} failed: ${words}` };
    const { since = Date.now(), at = Infinity } = this.failing ?? {};
    this.failing = { since, at: Date.now() };
    const { repliedAt, reached } = this.availability;
    const code = error instanceof RequestError ? error.code : undefined;
    const failure = { title, words, code, since, resetsAt: conversation.resetsAt, servesOthers: repliedAt > at };
    return outcomeOfFailure(failure, outage && { ...outage, proven: reached || outage.proven });
  }

  /** Waits for a call's result. If the agent asks for permission, it gets it, unless `questionFor` gives a question. */
  async result<Question>(
    id: string,
    questionFor: (call: AgentCall) => Question | undefined,
    signal: AbortSignal,
  ): Promise<RunResult | Question> {
    const { conversation, current } = this;
    if (current?.id !== id) return INTERRUPTED_RESULT;
    const { call } = current;
    let laterSince: number | undefined;
    const overtaken = () => {
      laterSince = conversation.nextCall() && (laterSince ?? performance.now());
      return laterSince !== undefined && performance.now() - laterSince > OVERTAKE_MS;
    };
    const ready = () => call.asking || call.endedAt || !conversation.turn || overtaken() || undefined;
    for (;;) {
      await conversation.until(ready, signal);
      if (!call.asking) break;
      const question = questionFor(call);
      if (question) return question;
      call.answer("allow");
    }
    call.stage = call.endedAt || !conversation.alive ? "done" : "left";
    // The agent's own requests, such as its telemetry, are refused too. So a call is denied only hosts that it names,
    // and what was let through is no sign that it worked.
    const names = (host: string) => JSON.stringify([call.args, call.result]).includes(host.replace(/:(80|443)$/, ""));
    const refusals = ["execute", "fetch"].includes(call.kind) ? conversation.process.refusals : undefined;
    if (call.endedAt) return { ...withRefusals(call.result, refusals, names), worked: undefined };
    return conversation.alive ? { text: STILL_RUNNING, pending: true, denied: false } : INTERRUPTED_RESULT;
  }
}

/** The protocol's code for an agent that nobody is signed in to. */
const SIGNED_OUT = -32000;
const PAUSE_MS = { least: 2000, most: 60_000 };

interface TurnFailure {
  title: string;
  words: string;
  /** A JSON-RPC error's code. */
  code?: number;
  /** When the turns began to fail, and when the agent has said that its limit resets. In ms since 1970. */
  since: number;
  resetsAt?: number;
  /** The same kind of agent has replied to another session since this one last failed. */
  servesOthers?: boolean;
}

/** What a session is told when its coding agent's turn fails. */
export function outcomeOfFailure(failure: TurnFailure, outage: ModelCall["outage"], now = Date.now()): ModelOutcome {
  const { title, words, code = 0, since, resetsAt = 0, servesOthers } = failure;
  const { fault, away, retryAfterMs } = readFault(new AgentError(code >= 400 ? `${code} ${words}` : words), now);
  const message = `${title} failed: ${words}`;
  const limited = fault === "rate_limit" || (away === "quota" && retryAfterMs !== undefined);
  const down = away === "outage" || ((away === "unreachable" || away === "erring") && outage?.proven);
  if (limited || (down && outage?.waits)) {
    const namedMs = retryAfterMs ?? resetsAt - now;
    const ms = namedMs > 0 ? namedMs : Math.min(Math.max((now - since) / 3, PAUSE_MS.least), PAUSE_MS.most);
    const more = defined({
      named: namedMs > 0 || undefined,
      erred: away === "erring" && servesOthers ? ("alone" as const) : undefined,
    });
    return { kind: "wait", ms: Math.ceil(ms), away: { cause: limited ? "rate_limit" : "outage", message, ...more } };
  }
  if (away === "quota") return { kind: "fault", fault: "fatal", message, halts: true };
  if (away === "key" || code === SIGNED_OUT) {
    const advice = "Sign in to it as the user that the worker runs as.";
    return { kind: "fault", fault: "fatal", message: `${message} ${advice}`, halts: true };
  }
  // The agent compacts its own conversation, so an overflow that it reports is final.
  return { kind: "fault", fault: fault === "transient" || fault === "timeout" ? fault : "fatal", message };
}
