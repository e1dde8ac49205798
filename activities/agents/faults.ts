// What it means when an agent's turn fails. Agents pass on their providers' errors, each in words of its own.
import type { ModelCall, ModelOutcome } from "../../src/core/activities.js";

const SIGNED_OUT = /authenticat|unauthorized|\b401\b|not logged in|\/login|api.?key/i;
const SPENT = /credit balance|billing|insufficient.(quota|balance|credits?|funds)/i;
const LIMITED = /usage.?limit|hit your .{0,30}limit|limit reached|rate.?limit|\b429\b|RESOURCE_EXHAUSTED|quota/i;
const OUTAGE = /overloaded|\b(502|503|504|529)\b|unavailable|high demand/i;
const UNREACHABLE =
  /\bE(CONN|NOTFOUND|AI_AGAIN|TIMEDOUT)|(unable to|cannot|could not) connect|connection (error|refused|reset)|fetch failed|error sending request|stream disconnected/i;
const PASSING = /\b500\b|server_error|timed? ?out/i;

const PAUSE_MS = { least: 2000, most: 60_000 };
const HOUR_MS = 3600_000;

export interface Trouble {
  title: string;
  words: string;
  /** A JSON-RPC error's code. */
  code?: number;
  /** When the trouble began, and when the agent has said that it ends. In ms since 1970. */
  since: number;
  resetsAt?: number;
}

export function outcomeOfTrouble(trouble: Trouble, outage: ModelCall["outage"], now = Date.now()): ModelOutcome {
  const { title, words, code, since } = trouble;
  const text = `${code ?? ""} ${words}`;
  const message = `${title} failed: ${words}`;
  const limited = LIMITED.test(text) && !SPENT.test(text);
  const away = OUTAGE.test(text) || (UNREACHABLE.test(text) && outage?.proven);
  if (limited || (away && outage?.waits)) {
    const namedMs = (resetIn(text, now) ?? trouble.resetsAt ?? 0) - now;
    const ms = namedMs > 0 ? namedMs : Math.min(Math.max((now - since) / 3, PAUSE_MS.least), PAUSE_MS.most);
    const cause = limited ? "rate_limit" : "outage";
    return { kind: "wait", ms: Math.ceil(ms), away: { cause, message, ...(namedMs > 0 && { named: true }) } };
  }
  if (code === -32000 || SIGNED_OUT.test(text))
    return { kind: "fault", fault: "fatal", message: `${message} Sign in to it as the user that the worker runs as.` };
  const passing = [OUTAGE, UNREACHABLE, PASSING].some((pattern) => pattern.test(text));
  return { kind: "fault", fault: passing ? "transient" : "fatal", message };
}

/** The time at which a limit resets, if the words name one. A time of day is on this host's clock, as the agent is. */
function resetIn(text: string, now: number): number | undefined {
  const [, epoch] = /(?:resets_?at\W+|\|)(\d{10})\b/i.exec(text) ?? [];
  if (epoch) return Number(epoch) * 1000;
  const [, hour, minute = 0, half = ""] =
    /(?:resets?|try again)(?: at)? (\d\d?)(?::(\d\d))? ?([ap])m\b/i.exec(text) ?? [];
  if (hour === undefined) return undefined;
  // It is given to the minute, so the next minute is safe.
  const at = new Date(now).setHours((Number(hour) % 12) + (/p/i.test(half) ? 12 : 0), Number(minute) + 1, 0, 0);
  // One that has just passed is late, and not tomorrow's.
  return at > now - HOUR_MS ? at : at + 24 * HOUR_MS;
}
