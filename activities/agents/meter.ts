// What an agent has consumed: by each model call that it has told of, or else by the little that the protocol reports.
import type { UsageUpdate } from "@agentclientprotocol/sdk";
import { dig, type ModelUse } from "../../src/agents/quirks.js";
import type { AgentUsage, Usage } from "../../src/core/stored/index.js";
import { addUsage, addUsd, NO_USAGE, totalTokens } from "../../src/core/usage.js";
import type { Tariff } from "../model/types.js";
import { count, type Tokens, tokensFrom } from "../model/usage.js";

/** What `a` has more than `b`. */
function beyond(a: Usage, b: Usage): Usage {
  const keys = Object.keys(NO_USAGE) as Exclude<keyof Usage, "estimated" | "models">[];
  return { ...NO_USAGE, ...Object.fromEntries(keys.map((key) => [key, Math.max(0, addUsd(a[key], -b[key]))])) };
}

export class Meter {
  /** Whether the model has been called since its last reply was seen, if anything shows that. */
  called?: boolean;
  /** A model whose calls have been counted at no cost, for want of a price. */
  unpriced?: string;
  /** What the conversation had cost when it was loaded. The cost that an agent reports may include that. */
  earlierUsd = 0;
  /** What was last taken, and the tokens that the session had counted until then. */
  last?: AgentUsage & { after: number };
  private readonly calls = new Map<unknown, Usage>();
  private itemised: Usage = NO_USAGE;
  /** The replies that the protocol has shown, and the tokens of its finished turns and of this one. */
  private readonly shown = { replies: 0, finished: NO_USAGE, turn: 0, context: 0, usd: 0 };
  private taken: AgentUsage = { usage: NO_USAGE, modelCalls: 0 };
  private ownPrices = false;

  constructor(
    /** The agent is known to tell of each model call. */
    private readonly tells: boolean,
    /** With no name, that of the session's own model. */
    private readonly tariff: (model?: string) => Tariff,
  ) {}

  /** An agent may tell of one call several times, as its reply grows. */
  record(use: ModelUse): void {
    const [before = NO_USAGE, tokens] = [this.calls.get(use.id), tokensFrom(use)];
    if (totalTokens({ ...tokens, cost_usd: 0 }) <= totalTokens(before)) return;
    const usage = this.priced(tokens, use.model, count(use.usd));
    this.itemised = addUsage(this.itemised, beyond(usage, before));
    this.called ||= before === NO_USAGE;
    this.calls.set(use.id, usage);
  }

  /** The size of the context after a model call is what that call consumed. */
  note({ used, cost }: UsageUpdate): void {
    if (cost?.currency === "USD" && count(cost.amount) < this.earlierUsd) this.earlierUsd = 0;
    if (cost?.currency === "USD") this.shown.usd = addUsd(count(cost.amount), -this.earlierUsd);
    if (!cost) this.shown.context = count(used);
    if (!cost && this.calls.size === 0) this.called = true;
  }

  replied(): void {
    this.shown.replies++;
    this.shown.turn += this.shown.context;
    this.called &&= false;
  }

  /** `reported` is the `usage` of a turn's end, which the protocol has not settled yet. */
  endTurn(reported: unknown): void {
    const { shown } = this;
    this.replied();
    const figure = (key: string) => count(dig(reported, key));
    const output = figure("outputTokens") + figure("thoughtTokens");
    const input = Math.max(figure("totalTokens") - output, figure("inputTokens"), shown.turn - output);
    const [read, written] = [figure("cachedReadTokens"), figure("cachedWriteTokens")];
    const tokens = tokensFrom({ input, output, read, written });
    Object.assign(shown, { finished: addUsage(shown.finished, { ...tokens, cost_usd: 0 }), turn: 0 });
  }

  /** Whether a reply has been seen of which the agent has yet to tell. */
  get lags(): boolean {
    return this.tells && this.calls.size < this.shown.replies;
  }

  /** What has been consumed and not yet taken. */
  get untaken(): AgentUsage {
    const { shown, calls, taken } = this;
    const blind = calls.size === 0 && (!this.tells || shown.replies > 2 || shown.finished !== NO_USAGE);
    const { finished, turn } = shown;
    const total = blind ? this.priced({ ...finished, input_tokens: finished.input_tokens + turn }) : this.itemised;
    // The agent's own total comes only as a turn ends, but it has its side requests, such as for a title.
    const cost_usd = Math.max(total.cost_usd, this.ownPrices ? 0 : shown.usd);
    const usage = { ...beyond({ ...total, cost_usd }, taken.usage), ...(blind && { estimated: true as const }) };
    return { usage, modelCalls: Math.max(calls.size, shown.replies) - taken.modelCalls };
  }

  /** `leave` is how many of the model calls are left for later. */
  take(leave = 0): AgentUsage {
    const { usage, modelCalls } = this.untaken;
    const taken = { usage, modelCalls: modelCalls - leave };
    this.taken = { usage: addUsage(this.taken.usage, usage), modelCalls: this.taken.modelCalls + taken.modelCalls };
    return taken;
  }

  /** A call of which the agent will now never tell consumed as much as the one before. */
  takeLast(): AgentUsage {
    const last = [...this.calls.values()].at(-1);
    const { usage, modelCalls } = this.take();
    return { modelCalls, usage: last && this.lags ? addUsage(usage, { ...last, estimated: true }) : usage };
  }

  /** `usd` is the agent's own figure. */
  private priced(tokens: Tokens, model?: unknown, usd = 0): Usage {
    const tariff = this.tariff(typeof model === "string" ? model : undefined);
    this.ownPrices ||= tariff.given === true;
    if (!tariff.priced && !usd && tokens.input_tokens > 0) this.unpriced ??= String(model ?? "");
    return { ...tokens, cost_usd: tariff.given ? tariff.costOf(tokens) : tariff.costOf(tokens) || usd };
  }
}
