import { defineQuery, defineUpdate, setHandler } from "@temporalio/workflow";
import { isObject } from "../../src/core/json.js";
import { changeProblem, limitsDollars } from "../../src/core/limits/changes.js";
import { underCeilings } from "../../src/core/limits/layers.js";
import { resolveLimits } from "../../src/core/limits/settings.js";
import { unmeasuredIn } from "../../src/core/session/coding-agent.js";
import type { Session } from "../../src/core/session/session.js";
import { SESSION_ENDING, SET_LIMITS } from "../../src/core/status.js";
import type { Limits, Terms, Unmeasured } from "../../src/core/stored/index.js";
import { shortActivity } from "../common/dispatch.js";
import { fail } from "../common/failures.js";
import { changeCap, onLimitsChange } from "../common/limits.js";
import { setMemos } from "../common/visibility.js";
import type { TemporalEffects } from "./effects.js";

/** Answers the `status` query, and takes messages and limits until the session `isEnding`. */
export function listen(session: Session, effects: TemporalEffects, isEnding: () => boolean): void {
  const { state, input, options, rules } = session;
  const refuse = (problem: string | undefined): void => {
    if (isEnding()) throw fail("ValidationError", SESSION_ENDING);
    if (problem) throw fail("ValidationError", problem);
  };
  setHandler(defineQuery("status"), () => effects.status, { description: "Counters, limits and what is in flight." });
  setHandler(defineUpdate<void, [{ text: string }]>("steer"), ({ text }) => void state.inbox.push(text), {
    description: 'Adds a user message: {"text": "…"}.',
    validator: (message: unknown) => {
      const fits = isObject(message) && typeof message.text === "string" && message.text.trim() !== "";
      refuse(fits ? undefined : 'steer takes an object with a text that is not blank, such as {"text": "Wrap up."}.');
    },
  });
  const terms = (asked?: Unmeasured): Terms => ({
    ceilings: state.ceilings,
    agents: [{ ...unmeasuredIn(state), ...asked, max_repeats: state.limits.max_repeats }],
  });
  const check = (changes: Partial<Limits>, asked?: Unmeasured) =>
    refuse(changeProblem(changes, terms(asked), {}, "session"));
  const setLimits = (changes: Partial<Limits>): Limits => {
    state.limits = underCeilings(resolveLimits(state.limits, changes), state.ceilings);
    if (rules.checksChanges) setMemos({ curfewLimits: state.limits });
    effects.show();
    return state.limits;
  };
  onLimitsChange(
    () => ({ terms: rules.checksChanges ? terms() : undefined }),
    (change) => {
      changeCap(state.lineage, change);
      setLimits(change.limits);
    },
  );
  const update = async (changes: Partial<Limits>): Promise<Limits> => {
    // Only a reply tells what can be counted, and the first may be long in coming.
    if (rules.checksChanges && state.priced === undefined && (limitsDollars(changes) || changes.max_session_tokens)) {
      const { file, provider } = options;
      const setup = { file, provider, model: input.model, fallbacks: input.fallback_models };
      check(changes, await shortActivity("curfewUnmeasured", setup, "check new limits"));
    }
    return setLimits(changes);
  };
  setHandler(defineUpdate<Limits, [Partial<Limits>]>(SET_LIMITS), update, {
    description: 'Changes limits: {"max_session_seconds": 3600}.',
    validator: (changes: Partial<Limits>) => check(changes),
    unfinishedPolicy: "ABANDON",
  });
}
