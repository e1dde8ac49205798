// What every model does around its requests: time limits, faults, pace and cost.
import type { Effort } from "../../src/core/stored/index.js";
import type { ModelSettings } from "../../src/settings/served.js";
import { LONGEST_TIMER_MS, untilAborted } from "../../src/system/wait.js";
import type { Availability } from "./availability.js";
import type { ModelConnection, ModelTarget, Wire, WireReply } from "./connection.js";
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
}

const LEAST_SILENCE_SECONDS = 120;

/** How long a provider may send nothing. Some send nothing while a model thinks, so hard thinking gets all the time. */
function silenceSeconds(timeoutSeconds: number, effort?: Effort): number {
  if (effort && effort !== "low" && effort !== "medium") return timeoutSeconds;
  return Math.max(LEAST_SILENCE_SECONDS, timeoutSeconds / 2);
}

/** Shown its own repetition, a model tends to go on with it, so the message keeps none. */
function runaway(reason: string, tokens: Tokens): WireReply {
  return { message: { role: "assistant", text: "…", calls: [] }, finish: "runaway", reason, tokens };
}

/** Makes the request within its limits. The promise settles on an abort even if the wire takes no notice. */
async function within(
  wire: Wire,
  settings: ModelSettings,
  request: ModelRequest,
  onHeard: () => void,
): Promise<WireReply> {
  const { timeoutSeconds, temperature, maxTokens } = settings;
  const controller = new AbortController();
  const { signal } = controller;
  const limit = (seconds: number, what: string) => {
    const fault = () =>
      new KnownFault("timeout", `${what} ${seconds} s. Raise runtime.timeout if the model needs longer`);
    return setTimeout(() => controller.abort(fault()), Math.min(seconds * 1000, LONGEST_TIMER_MS));
  };
  const whole = limit(timeoutSeconds, "it timed out after");
  const silence = limit(silenceSeconds(timeoutSeconds, request.effort), "it timed out, having been silent for");
  const abort = () => controller.abort(request.signal.reason);
  request.signal.addEventListener("abort", abort);
  const watch = new RunawayWatch();
  let repeated: string | undefined;
  const onWritten = (piece: string) => {
    repeated ??= request.cutsRunaway ? watch.add(piece) : undefined;
    if (repeated) controller.abort();
  };
  const onActivity = () => {
    silence.refresh();
    onHeard();
  };
  const listeners = { onText: request.onText && skipThinking(request.onText), onActivity, onWritten };
  try {
    const sent = { ...request, ...listeners, temperature, maxTokens, signal, workarounds: new Set<never>() };
    const reply = await untilAborted(wire(sent), signal);
    if (reply.finish === "length") repeated ??= watch.atLimit();
    return repeated ? runaway(repeated, reply.tokens) : reply;
  } catch (error) {
    if (repeated) return runaway(repeated, unreported(request, watch.length));
    // A wire that gave up on a stream may have left its connection open.
    controller.abort(error);
    throw error;
  } finally {
    clearTimeout(whole);
    clearTimeout(silence);
    request.signal.removeEventListener("abort", abort);
  }
}

export function createModel({ id, warn }: ModelTarget, connection: ModelConnection, worker: FromWorker): Model {
  const { settings, tariff, availability, secrets } = worker;
  const wire = withWorkarounds(connection, warn);

  function outcomeOf(reply: WireReply, request: ModelRequest): ModelReply | ModelFault {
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
    let heard = false;
    try {
      const reply = await within(wire, settings, request, () => {
        heard = true;
      });
      availability.replied();
      return outcomeOf(reply, request);
    } catch (error) {
      request.signal.throwIfAborted();
      const fault = classify(error, id, secrets);
      if (fault.fault === "rate_limit") availability.pace.limited(fault.retryAfterMs);
      // A connection that breaks within a reply has reached the provider.
      return fault.away === "unreachable" && heard ? { ...fault, away: undefined } : fault;
    }
  }

  // To copy the tariff would read its getters, and so load the price table.
  return Object.assign(tariff, { id, maxTokens: settings.maxTokens, availability, call });
}
