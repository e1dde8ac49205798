// What every model does around its requests: time limits, faults, pace and cost.
import type { ModelSettings } from "../../src/settings/served.js";
import { LONGEST_TIMER_MS, untilAborted } from "../../src/system/wait.js";
import type { Availability } from "./availability.js";
import type { ModelConnection, WireReply } from "./connection.js";
import { classify, KnownFault, type ModelFault } from "./faults.js";
import { RunawayWatch } from "./runaway.js";
import { tidyCalls } from "./sendable.js";
import { skipThinking } from "./thinking.js";
import type { Model, ModelReply, ModelRequest, Tariff } from "./types.js";
import { estimate, type Tokens, unreported } from "./usage.js";
import { withWorkarounds } from "./workarounds.js";

interface FromWorker {
  settings: ModelSettings;
  tariff: Tariff;
  availability: Availability;
  secrets: readonly string[];
  warn(message: string): void;
}

const LEAST_SILENCE_SECONDS = 120;

/** Shown its own repetition, a model tends to go on with it, so the message keeps none. */
function runaway(reason: string, tokens: Tokens): WireReply {
  return { message: { role: "assistant", text: "…", calls: [] }, finish: "runaway", reason, tokens };
}

/** Timers that abort a request which takes too long in all, or whose provider stays silent. */
function timeLimits({ timeoutSeconds }: ModelSettings, { effort }: ModelRequest, halt: AbortController) {
  const limit = (seconds: number, what: string) => {
    const words = `${what} ${seconds} s. Raise runtime.timeout if the model needs longer`;
    return setTimeout(() => halt.abort(new KnownFault("timeout", words)), Math.min(seconds * 1000, LONGEST_TIMER_MS));
  };
  // Some providers send nothing while a model thinks, so hard thinking gets all the time.
  const thinksHard = effort && effort !== "low" && effort !== "medium";
  const silenceSeconds = thinksHard ? timeoutSeconds : Math.max(LEAST_SILENCE_SECONDS, timeoutSeconds / 2);
  return {
    whole: limit(timeoutSeconds, "it timed out after"),
    silence: limit(silenceSeconds, "it timed out, having been silent for"),
  };
}

export function createModel(id: string, connection: ModelConnection, worker: FromWorker): Model {
  const { settings, tariff, availability, secrets, warn } = worker;
  const { temperature, maxTokens } = settings;
  const wire = withWorkarounds(connection);

  function outcomeOf(reply: WireReply, request: ModelRequest): ModelReply | ModelFault {
    availability.replied();
    const { message, finish, reason } = reply;
    const estimated = connection.scripted ? undefined : estimate(reply.tokens, request, message);
    if (estimated) warn("the server reports no usage, so tokens and cost are estimates from the text's length.");
    const tokens = estimated ?? reply.tokens;
    const usage = { ...tokens, cost_usd: tariff.costOf(tokens) };
    if (finish === "abandoned" || finish === "overflow") {
      const words = `the server gave up on the reply, with the reason ${reason}`;
      return { ...classify(new KnownFault(finish === "overflow" ? finish : "transient", words), id, secrets), usage };
    }
    return { kind: "reply", message: { ...message, calls: tidyCalls(message.calls, request) }, finish, reason, usage };
  }

  async function call(request: ModelRequest): Promise<ModelReply | ModelFault> {
    request.signal.throwIfAborted();
    const halt = new AbortController();
    const { whole, silence } = timeLimits(settings, request, halt);
    const abort = () => halt.abort(request.signal.reason);
    request.signal.addEventListener("abort", abort);
    const watch = new RunawayWatch();
    let repeated: string | undefined;
    const onWritten = (piece: string) => {
      repeated ??= request.cutsRunaway ? watch.add(piece) : undefined;
      if (repeated) halt.abort();
    };
    let heard = false;
    const onActivity = () => {
      silence.refresh();
      heard = true;
    };
    const listeners = { onText: request.onText && skipThinking(request.onText), onActivity, onWritten, warn };
    try {
      const sent = wire({ ...request, ...listeners, temperature, maxTokens, signal: halt.signal });
      // A wire may take no notice of an abort.
      const reply = await untilAborted(sent, halt.signal);
      if (reply.finish === "length") repeated ??= watch.atLimit();
      return outcomeOf(repeated ? runaway(repeated, reply.tokens) : reply, request);
    } catch (error) {
      if (repeated) return outcomeOf(runaway(repeated, unreported(request, watch.length)), request);
      // A wire that gave up on a stream may have left its connection open.
      halt.abort(error);
      request.signal.throwIfAborted();
      const fault = classify(error, id, secrets);
      if (fault.fault === "rate_limit") availability.pace.limited(fault.retryAfterMs);
      // A connection that breaks within a reply has reached the provider.
      return fault.away === "unreachable" && heard ? { ...fault, away: undefined } : fault;
    } finally {
      clearTimeout(whole);
      clearTimeout(silence);
      request.signal.removeEventListener("abort", abort);
    }
  }

  // To copy the tariff would read its getters, and so load the price table.
  return Object.assign(tariff, { id, maxTokens, availability, call });
}
