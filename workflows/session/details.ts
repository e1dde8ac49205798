import { waitWords } from "../../src/core/limits/outages.js";
import { counterRows, type SessionStatus } from "../../src/core/status.js";
import { code, quote, quoteQuestion, table } from "../common/visibility.js";

const utc = (time: string): string => `${time.slice(0, 19).replace("T", " ")} UTC`;

/** A session's current details in the Web UI, as Markdown. */
export function describeSession(status: SessionStatus, ending?: string): string {
  const { questions, in_flight, last_warning, deadline, provider_wait: wait } = status;
  const rows = counterRows(status).map((row) => row.slice(0, 3));
  return [
    ...(ending ? [quote("Ended", ending, 1000)] : in_flight.map((what) => `**Now:** ${code(what, 120)}`)),
    ...(wait && !ending ? [quote("Waiting for its provider", `${waitWords(wait, utc)}\n${wait.message}`, 1000)] : []),
    ...questions.map(quoteQuestion),
    // The details change only when the session does, so the seconds stand still during a long call.
    ...(deadline && !ending ? [`**Deadline:** ${utc(deadline)}`] : []),
    table(["Counter", "Now", "Limit"], rows),
    ...(last_warning ? [quote("Last warning", last_warning.replace(/^Warning: /, ""), 1000)] : []),
  ].join("\n\n");
}
