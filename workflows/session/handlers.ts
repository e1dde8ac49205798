import { defineQuery, defineUpdate, setHandler } from "@temporalio/workflow";
import { isObject } from "../../src/core/json.js";
import { ceilingProblem, underCeilings } from "../../src/core/limits/ceilings.js";
import { type Limits, limitsProblem, resolveLimits } from "../../src/core/limits/settings.js";
import { AGENT_UNMETERED, AGENT_UNPRICED } from "../../src/core/limits/stops.js";
import type { SessionState } from "../../src/core/session/state.js";
import { SET_LIMITS } from "../../src/core/status.js";
import { fail } from "../common/failures.js";
import { changeCap, onLimitsChange } from "../common/limits.js";
import type { TemporalEffects } from "./effects.js";

const UNPRICED = "This session's model has no known price, so max_session_usd cannot hold. Use max_session_tokens.";

/** Answers the `status` query, and takes messages and limits until the session `isEnding`. */
export function listen(state: SessionState, effects: TemporalEffects, isEnding: () => boolean): void {
  const refuse = (problem: string | undefined): void => {
    if (isEnding()) throw fail("ValidationError", "The session is ending.");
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
  const setLimits = (changes: Partial<Limits>): Limits => {
    state.limits = underCeilings(resolveLimits(state.limits, changes), state.ceilings);
    effects.show();
    return state.limits;
  };
  onLimitsChange((change) => {
    changeCap(state.lineage, change);
    setLimits(change.limits);
  });
  setHandler(defineUpdate<Limits, [Partial<Limits>]>(SET_LIMITS), setLimits, {
    description: 'Changes limits: {"max_session_seconds": 3600}.',
    validator: (changes: Partial<Limits>) => {
      refuse(limitsProblem(changes) ?? ceilingProblem(changes, state.ceilings));
      // The next model call would fail the session for it.
      if ((changes.max_session_usd || changes.max_conversation_usd) && state.priced === false)
        refuse(state.agent ? AGENT_UNPRICED : UNPRICED);
      if (changes.max_session_tokens && state.agent?.metered === false) refuse(AGENT_UNMETERED);
    },
  });
}
