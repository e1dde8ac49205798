import { defineQuery, defineUpdate, setHandler, workflowInfo } from "@temporalio/workflow";
import { isObject } from "../../src/core/json.js";
import { type Limits, limitsProblem, resolveLimits } from "../../src/core/limits.js";
import { areStepOptions, sessionInputProblem } from "../../src/core/session.js";
import { errand } from "../common/dispatch.js";
import { fail } from "../common/failures.js";
import type { Lifecycle } from "../common/lifecycle.js";
import { Session } from "./session.js";
import { initialState, type StoredInput } from "./state.js";
import { outOfTime } from "./stops.js";

const UNPRICED = "This session's model has no known price, so max_session_usd cannot hold. Use max_session_tokens.";

/** Checks the input, starts the clock and the handlers, and begins the transcript. */
export async function openSession(given: StoredInput, life: Lifecycle): Promise<Session> {
  const problem = sessionInputProblem(given) ?? originProblem(given);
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

/** The `curfew` key is taken on trust only from a parent workflow, or from this one's earlier run. */
function originProblem({ curfew, continue_from }: StoredInput): string | undefined {
  const { workflowId, parent, continuedFromExecutionRunId } = workflowInfo();
  const trusted = continuedFromExecutionRunId || (parent && isObject(curfew) && !curfew.state);
  if (!trusted && !areStepOptions(curfew ?? {})) return `The input's "curfew" is for curfew's own use. Leave it out.`;
  if (continue_from !== workflowId) return undefined;
  return `continue_from: "${workflowId}" is this session's own id. Give the follow-up a new one.`;
}

function listen(session: Session, life: Lifecycle): void {
  const { state } = session;
  const refuse = (problem: string | undefined): void => {
    if (life.ending || session.leaving) throw fail("ValidationError", "The session is ending.");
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
    validator: (changes: Partial<Limits>) => {
      refuse(limitsProblem(changes));
      // The next model call would fail the session for it.
      if (changes.max_session_usd && state.priced === false) refuse(UNPRICED);
    },
  });
}

async function begin({ input, options, log }: Session): Promise<void> {
  const { continue_from: id } = input;
  const { entries, ending } = id
    ? await errand("curfewLoadTranscript", { id, optional: options.resume }, "copy the earlier conversation")
    : { entries: [] };
  for (const entry of entries) log.accept(entry);
  // It is kept in the input, for sub-agents.
  input.system ??= entries.findLast((entry) => entry.role === "setup")?.system;
  const { file, folder, depth, provider, effort } = options;
  log.write({
    role: "setup",
    system: input.system,
    model: input.model,
    tools: options.allTools ? "all" : (input.tools ?? []),
    output: input.output,
    file,
    folder,
    depth,
    provider,
    effort,
  });
  log.write({ role: "user", text: options.resume && entries.length > 0 ? resumption(ending) : input.prompt });
}

function resumption(ending: string | undefined): string {
  const why = ending === undefined ? "." : `: ${ending}`;
  return `This session was stopped${why}\n\nA person has now resumed it, with fresh limits. Go on from where you were.`;
}
