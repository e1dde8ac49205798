// One session's running agent, as a series of outcomes: each call that it makes, and the end of each turn.
import { RequestError } from "@agentclientprotocol/sdk";
import { CurfewError } from "../../src/core/errors.js";
import { defined } from "../../src/core/json.js";
import type { Entry, ModelCall, ModelOutcome, Reply, Setup } from "../../src/core/stored/index.js";
import { oneLine } from "../../src/core/text.js";
import { INTERRUPTED_RESULT } from "../../src/core/transcript.js";
import { NO_USAGE, totalTokens } from "../../src/core/usage.js";
import { untilAborted } from "../../src/system/wait.js";
import type { RunResult } from "../../src/tools/types.js";
import { newEntry } from "../common/entries.js";
import type { Secrets } from "../common/secrets.js";
import { judge } from "../model/answers.js";
import type { Availability } from "../model/availability.js";
import { anyOf, readAgentFault } from "../model/faults.js";
import { withRefusals } from "../process/shell.js";
import type { AgentCall } from "./calls.js";
import type { Conversation, TurnEnd } from "./conversation.js";
import { ANSWER_AS_JSON, firstUnread, promptFor } from "./prompts.js";

/** How long a later call waits behind one that is still running. */
const OVERTAKE_MS = 1000;
/** To be read, a warning must interrupt the agent, which wastes a model call. So at most one does in this many calls. */
const CALLS_PER_WARNING = 6;
/** However an agent reports them, no more calls than this count as one reply. */
const MOST_IN_REPLY = 16;
/** How long a command that runs on after the turn is waited for, before the agent is told. It may be a server. */
const BACKGROUND_MS = 30_000;
/** How the agents say that a deny rule has refused a call. That is a person's denial, and no tool's. */
const USERS_RULE = anyOf(
  /^The user has specified a rule|^Permission denied: (\w+$|Permission to use)/,
  /^Tool execution .{0,100}denied by policy|rejected: policy forbids/,
);
const STILL_RUNNING = "[still running, while the agent goes on. Its result follows when it ends.]";

export interface Turn {
  call: ModelCall;
  setup: Setup;
  entries: Entry[];
  signal: AbortSignal;
}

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
    readonly standIn?: Setup["standIn"],
  ) {}

  /** `leave`: so many of the latest model calls have no tool call to show yet, and may still get one. */
  async next(turn: Turn): Promise<ModelOutcome & { leave?: number }> {
    const { conversation, standIn } = this;
    const { call, setup, entries, signal } = turn;
    const n = call.transcript.count;
    try {
      if (conversation.tracker.id === undefined) {
        const earlier = entries.findLast((entry) => entry.role === "setup" && entry.conversation) as Setup | undefined;
        const own = earlier?.standIn?.name === standIn?.name ? earlier?.conversation : undefined;
        const spent = (setup.earlierUsd ?? 0) + call.progress.usage.cost_usd;
        const id = await untilAborted(conversation.open(own, spent), signal);
        const { n: _n, id: _id, ...content } = setup as Entry<Setup>;
        // The history must hold the id before the agent does anything.
        if (id !== own) return { kind: "opened", entry: newEntry(n, { ...content, conversation: id, standIn }) };
      }
      await this.deliver(setup, entries);
    } catch (error) {
      const outcome = signal.aborted || error instanceof CurfewError ? undefined : this.failure(error, call);
      await conversation.close();
      if (!outcome) throw error;
      return outcome;
    }
    const found = () => conversation.nextCall() ?? conversation.end ?? this.counted(call);
    const event = await conversation.until(found, signal);
    conversation.tracker.count();
    if ("leave" in event) conversation.process.setPaused(true);
    if ("leave" in event) return event;
    const unfinished = "stop" in event && event.stop === "end_turn" ? await this.awaitBackground(signal) : undefined;
    if ("text" in event) conversation.end = undefined;
    if ("error" in event) return this.failure(event.error, call);
    this.failing = undefined;
    this.availability.replied();
    if (!("text" in event)) return this.called(event, n);
    this.current = undefined;
    for (const [id, { stage }] of conversation.tracker.calls)
      if (stage !== "left") conversation.tracker.calls.delete(id);
    return this.answered(turn, event, unfinished);
  }

  /** What the limits must see before the agent goes on, if there is any such thing. */
  private counted({ priced, metered }: Partial<ModelCall>): { kind: "counted"; leave: number } | undefined {
    const { meter, tracker } = this.conversation;
    const { usage, modelCalls } = meter.untaken;
    const waits = tracker.holds.some(({ replies }) => replies);
    const [leave, limited] = [waits ? 0 : 1, waits && (priced || metered) && totalTokens(usage) > 0];
    return modelCalls > leave || limited ? { kind: "counted", leave } : undefined;
  }

  /** Gives what the model must be told of the commands that it left running, if there are any. */
  private async awaitBackground(signal: AbortSignal): Promise<string | undefined> {
    const { conversation } = this;
    const [calls, until] = [conversation.inBackground(), performance.now() + BACKGROUND_MS];
    if (calls.length === 0) return undefined;
    const ended = () => conversation.inBackground().length === 0;
    await conversation.until(() => ended() || performance.now() > until || undefined, signal);
    const advice = ended()
      ? "It has now ended. Look at its result, and go on."
      : "It is still running. Wait for it, unless it is meant to stay as a server is, and then answer again.";
    for (const call of calls) call.excused = true;
    const commands = calls.map(({ args }) => oneLine(String(args.command), 200)).join("; ");
    return `Your turn ended while a command ran in the background, so that is no answer yet: ${commands}\n${advice}`;
  }

  /** Without a hook, an agent reads only between its turns, so one that is at work is interrupted. */
  private async deliver(setup: Setup, entries: Entry[]): Promise<void> {
    const { conversation } = this;
    const unread = entries.slice(this.unread ?? firstUnread(entries));
    this.unread = entries.length;
    const last = this.current?.call;
    const open = last?.stage === "reported";
    const refused = open ? last.asking?.by : undefined;
    if (open) last.stage = refused ? "done" : "left";
    const steered = unread.some((entry) => entry.role === "user" && entry.by !== "curfew");
    // To refuse the agent's own request would end its turn with no word of why.
    const answerable = refused !== "request" || last?.hooked?.from;
    if (conversation.tracker.hooked && conversation.turn && !steered && answerable) {
      const said = unread.filter(({ role }) => role === "warning" || role === "user" || (refused && role === "tool"));
      const text = said.flatMap((entry) => ("text" in entry && entry.text) || []).join("\n\n");
      if (refused) last?.answer(text || "This call was denied.");
      else conversation.tracker.note = [conversation.tracker.note, text].filter(Boolean).join("\n\n");
      return;
    }
    const warned = unread.some(({ role }) => role === "warning" || role === "user");
    const idle = !conversation.turn && !conversation.end;
    if (!idle && !refused && !steered && !(warned && this.sinceWarning >= CALLS_PER_WARNING)) return;
    if (warned && !idle) this.sinceWarning = 0;
    const lost = conversation.agent.quirks.forgetsTurns && (conversation.turn ?? this.failing) !== undefined;
    if (!(await conversation.cancel())) throw new Error("It took no notice of a cancel: timed out.");
    conversation.prompt(promptFor(setup, entries, unread, idle && this.cutShort, lost));
    [this.cutShort, this.current, conversation.tracker.note] = [false, undefined, undefined];
  }

  private called(call: AgentCall, n: number): ModelOutcome {
    const { meter, options } = this.conversation;
    const previous = this.current?.call;
    const together = call.stage === "left" || call.startedAt < (previous?.endedAt ?? Infinity);
    // Whether the model wrote this call together with the last one.
    const beside = previous !== undefined && (together || meter.called === false) && this.inReply < MOST_IN_REPLY;
    this.inReply = beside ? this.inReply + 1 : 1;
    if (!beside) meter.replied();
    this.sinceWarning++;
    const planned = {
      id: `call_${n}`,
      tool: call.tool(options.servers.keys()),
      // Sub-agents do not see each other's results, so one's call is no repeat of another's.
      args: JSON.stringify({ ...call.args, sub_agent: call.hooked?.from?.slice(-8) }),
      effect: ["read", "search", "fetch"].includes(call.kind) ? ("read" as const) : ("once" as const),
      ...(!call.asking && { watched: true as const }),
    };
    const content: Reply = this.secrets.hideWhole({ role: "assistant", text: call.lead, calls: [planned] });
    [call.stage, call.lead, this.current] = ["reported", "", { call, id: planned.id }];
    return { kind: "reply", entry: newEntry(n, content), usage: NO_USAGE, ...(beside && { sameReply: true }) };
  }

  private answered({ call, setup, entries }: Turn, end: TurnEnd, unfinished?: string): ModelOutcome {
    const { text, repeated } = this.secrets.hideWhole({ repeated: undefined, ...end });
    const stop = "stop" in end ? end.stop : "runaway";
    const finish = ({ end_turn: "complete", max_tokens: "length", runaway: "runaway" } as const)[stop as "end_turn"];
    if (!finish) {
      const words = text.trim() && ` It said: ${text.slice(-600)}`;
      const message = `${this.conversation.agent.quirks.title} gave up by itself (${stop}).${words}`.toWellFormed();
      return { kind: "fault", fault: "fatal", message };
    }
    const message = { role: "assistant" as const, text: repeated ? "…" : text, calls: [] };
    const reply = { kind: "reply", entry: newEntry<Reply>(call.transcript.count, message), usage: NO_USAGE } as const;
    if (unfinished) return { ...reply, fault: { kind: "no_answer", text: this.secrets.hide(unfinished) } };
    // Some agents end in silence after their work.
    const worked = entries.some((entry) => entry.role === "tool");
    const { answer, fault } = judge({ message, finish, reason: repeated }, new Map(), setup.output, worked);
    if (fault) fault.text = fault.text.replace(/(Give your answer by calling|Call) final_result.*/, ANSWER_AS_JSON);
    return { ...reply, answer, fault };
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
      return performance.now() - (laterSince ?? Infinity) > OVERTAKE_MS || conversation.meter.untaken.modelCalls > 1;
    };
    const ready = () => call.asking || call.endedAt || !conversation.turn || overtaken() || undefined;
    for (;;) {
      await conversation.until(ready, signal);
      if (!call.asking) break;
      const question = questionFor(call);
      if (question) conversation.process.setPaused(call.asking.by !== "hook");
      if (question) return question;
      call.answer();
    }
    call.stage = call.endedAt || !conversation.alive ? "done" : "left";
    // The agent's own requests, such as its telemetry, are refused too. So a call is denied only hosts that it names,
    // and what was let through is no sign that it worked.
    const names = (host: string) => JSON.stringify([call.args, call.result]).includes(host.replace(/:(80|443)$/, ""));
    const refusals = ["execute", "fetch"].includes(call.kind) ? conversation.process.refusals : undefined;
    if (call.result.error && USERS_RULE.test(call.result.text))
      return { ...call.result, denied: true, unapproved: true };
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
  const { fault, away, retryAfterMs } = readAgentFault(code >= 400 ? `${code} ${words}` : words, now);
  const message = `${title} failed: ${words}`;
  const limited = fault === "rate_limit" || (away === "quota" && retryAfterMs !== undefined);
  const down = away === "outage" || ((away === "unreachable" || away === "erring") && outage?.proven);
  if (limited || (down && outage?.waits)) {
    const namedMs = resetsAt > now ? resetsAt - now : (retryAfterMs ?? 0);
    const ms = namedMs > 0 ? namedMs : Math.min(Math.max((now - since) / 3, PAUSE_MS.least), PAUSE_MS.most);
    const erred = away === "erring" && servesOthers ? ("alone" as const) : undefined;
    const more = defined({ named: namedMs > 0 || undefined, erred });
    return { kind: "wait", ms: Math.ceil(ms), away: { cause: limited ? "rate_limit" : "outage", message, ...more } };
  }
  const advice = away === "quota" ? "" : " Sign in to it as the user that the worker runs as.";
  if (away === "quota" || away === "key" || code === SIGNED_OUT)
    return { kind: "fault", fault: "fatal", message: message + advice, halts: true };
  // The agent compacts its own conversation, so an overflow that it reports is final.
  return { kind: "fault", fault: fault === "transient" || fault === "timeout" ? fault : "fatal", message };
}
