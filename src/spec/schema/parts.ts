// Pieces that the schemas of steps, groups and settings share.
import * as z from "zod";
import { limitProblem } from "../../core/limits/settings.js";
import type { Limits, RunLimits } from "../../core/stored/index.js";
import { text, texts } from "../../settings/options.js";
import type { Severity } from "../report.js";

/** A mapping in which an unknown key is an error. Every mapping with keys of ours is one. */
export const closed = z.strictObject;

/** A key that may be left out. */
export function maybe<Schema extends z.ZodType>(schema: Schema, description: string): z.ZodOptional<Schema> {
  return schema.optional().describe(description);
}

export const textMap = z.record(text, text);
export const whole = z.int();
export const valueType = z.enum(["string", "number", "boolean", "array", "object"]);

/** Conductor's keys that curfew does not follow. With the value `unless`, one asks only for what curfew does anyway. */
export const unfollowed = z.registry<{ severity: Severity; advice: string; unless?: string }>();

function unfollowedKey(severity: Severity, advice: string, unless?: string) {
  const schema = maybe(z.unknown(), `${severity === "error" ? "Refused" : "Has no effect"}. ${advice}`);
  unfollowed.add(schema, { severity, advice, unless });
  return schema;
}

/** Keys that a run can do without, which load with a warning. */
export function ignored(keys: string[], advice = "It is a feature of a vendor's own runtime."): object {
  return Object.fromEntries(keys.map((key) => [key, unfollowedKey("warning", advice)]));
}

/** A key that says where, as whom or with what powers work runs, so that a run must not go on without it. */
export const refused = (advice: string, unless?: string) => unfollowedKey("error", advice, unless);

export const SECRETS_ADVICE = "Give secrets as ${NAME} under env or headers.";

/** On a step, or under `defaults`. */
export const placementKeys = {
  execution: refused(`Remove it: a step runs on its worker's host, in a sandbox with confine. ${SECRETS_ADVICE}`),
  restart: maybe(
    closed({ mode: refused("Remove it: an interrupted script fails its run, and only a resume repeats it.", "rerun") }),
    "What a resume does with a step that was interrupted.",
  ),
};

export function limit<Schema extends z.ZodType>(key: keyof RunLimits, schema: Schema, description: string) {
  const checked = schema.superRefine((value, context) => {
    const message = limitProblem(key, value, "run");
    if (message) context.addIssue({ code: "custom", message });
  });
  return maybe(checked, description);
}

const number = z.number();

export const sessionLimits = {
  max_session_seconds: limit("max_session_seconds", number, "Seconds that one session may take. Default 1800."),
  max_agent_iterations: limit("max_agent_iterations", number, "Model calls in one session. Default 100."),
  max_consecutive_denials: limit("max_consecutive_denials", number, "Denied tool calls in a row. Default 5."),
  warn_repeats: limit("warn_repeats", number, "The repeat that first earns a warning. Default 3."),
  max_repeats: limit("max_repeats", number, "The repeat that stops the session. Default 7."),
  repeat_detection: maybe(z.enum(["progress", "consecutive", "any", "off"]), "What counts as a repeat."),
  polling_tools: limit("polling_tools", texts, "Tools whose successful calls never count as repeats."),
  denial_patterns: limit("denial_patterns", texts, "More wordings of a denial, as plain text."),
  max_session_tokens: limit("max_session_tokens", number.nullable(), "Tokens that one session may use."),
  max_session_usd: limit("max_session_usd", number.nullable(), "US dollars that one session may spend."),
  on_stuck: maybe(z.enum(["stop", "ask"]), "Whether repeats and denials stop the session or ask a person."),
  max_outage_seconds: limit("max_outage_seconds", number, "How long a provider may stay away. Default 1800."),
  session_clock: maybe(z.enum(["wall", "working"]), "working leaves out outages, rate limits and time with no worker."),
  max_conversation_usd: limit(
    "max_conversation_usd",
    number,
    "US dollars for a session and those that it continues from.",
  ),
  max_checks: limit("max_checks", number, "How often an agent's check may fail. Default 5."),
} satisfies { [Key in keyof Limits]-?: z.ZodType<Limits[Key] | undefined> };

export const fallbackModels = maybe(
  z.array(text.regex(/\S/, "A model's name must not be blank.")),
  "Models to go on with, in order, when one is away, spent or gone.",
);
