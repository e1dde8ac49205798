import { defineQuery, defineUpdate, setHandler } from "@temporalio/workflow";
import { isObject } from "../../src/core/json.js";
import { type Limits, limitsProblem, resolveLimits } from "../../src/core/limits.js";
import { sessionInputProblem } from "../../src/core/session.js";
import type { Entry } from "../../src/core/transcript.js";
import { errand } from "../common/dispatch.js";
import { fail } from "../common/failures.js";
import type { Lifecycle } from "../common/lifecycle.js";
import { takeReports } from "./delegate.js";
import { Session } from "./session.js";
import { initialState, type StoredInput } from "./state.js";
import { outOfTime } from "./stops.js";

/** Checks the input, starts the clock and the handlers, and begins the transcript. */
export async function openSession(given: StoredInput, life: Lifecycle): Promise<Session> {
  const problem = sessionInputProblem(given);
  if (problem) throw fail("ValidationError", problem);
  // Clients in other languages send null for what they leave out.
  const input = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null)) as StoredInput;
  const session = new Session(input, input.curfew?.state ?? initialState(input), life);
  life.lineage = session.state.lineage;
  life.onFailure = (failure) => session.explain(failure);
  listen(session, life);
  session.clock.runOut().then(
    () => life.abort(outOfTime(session)),
    () => undefined,
  );
  if (!input.curfew?.state) await begin(session);
  return session;
}

function listen(session: Session, life: Lifecycle): void {
  const { state } = session;
  const refuse = (problem: string | undefined): void => {
    if (life.ending) throw fail("ValidationError", "The session is ending.");
    if (problem) throw fail("ValidationError", problem);
  };
  setHandler(defineQuery("status"), () => session.status, { description: "Counters, limits and what is in flight." });
  setHandler(defineUpdate<void, [{ text: string }]>("steer"), ({ text }) => void state.inbox.push(text), {
    description: 'Adds a user message: {"text": "…"}.',
    validator: (message: unknown) => {
      const fits = isObject(message) && typeof message.text === "string" && message.text.trim() !== "";
      refuse(fits ? undefined : 'steer takes an object with a text that is not blank, such as {"text": "Wrap up."}.');
    },
  });
  const setLimits = (changes: Partial<Limits>): Limits => {
    state.limits = resolveLimits(state.limits, changes);
    session.show();
    return state.limits;
  };
  setHandler(defineUpdate<Limits, [Partial<Limits>]>("set_limits"), setLimits, {
    description: 'Changes limits: {"max_session_seconds": 3600}.',
    validator: (changes: unknown) => refuse(limitsProblem(changes)),
  });
  takeReports(session);
}

async function begin({ input, options, log }: Session): Promise<void> {
  const { continue_from: id } = input;
  const earlier = id
    ? await errand("curfewLoadTranscript", { id, optional: options.resume }, "copy the earlier conversation")
    : { entries: [] };
  const resumed = options.resume && earlier.entries.some(({ role }) => role === "assistant");
  const entries: Entry[] = options.resume && !resumed ? [] : earlier.entries;
  for (const entry of entries) log.accept(entry);
  const { file, folder, depth, provider, effort } = options;
  log.write({
    role: "setup",
    system: input.system ?? entries.findLast((entry) => entry.role === "setup")?.system,
    model: input.model,
    tools: options.allTools ? "all" : (input.tools ?? []),
    output: input.output,
    ...{ file, folder, depth, provider, effort },
  });
  if (!resumed) log.write({ role: "user", text: input.prompt });
  else {
    const text = `This session was stopped: ${earlier.ending}\n\nA person has now resumed it. Go on with the task from where you were.`;
    log.write({ role: "user", text });
  }
}
