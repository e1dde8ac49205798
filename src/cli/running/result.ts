import type { Recorded } from "../../client/start.js";
import { attempt, CurfewError } from "../../core/errors.js";
import type { Execution } from "../../core/stored/index.js";
import type { Ending } from "../../history/events.js";
import { serverStatus } from "../../server/embedded.js";
import { fullDisk } from "../../system/home.js";
import { throughOutage } from "../../system/outage.js";
import { untilAborted } from "../../system/wait.js";
import { dumpJson, parseJson } from "../../template/index.js";
import { asciiOnly, EXIT } from "../terminal.js";
import type { Connected } from "./context.js";
import { commandLine, resumeOffer } from "./hints.js";

/** Waits until the run has closed, through any outage of a server that may come back. */
export async function endingOf({ link, reporter, flags }: Connected, execution: Execution): Promise<Ending> {
  const { HistoryReader } = await import("../../history/reader.js");
  const { client, stopped = new AbortController().signal } = link;
  const gone = new CurfewError(`The server has gone. Carry on with: ${commandLine(["resume", execution.id], flags)}`);
  let warned = false;
  const onAway = async (): Promise<void> => {
    if (link.embedded && !(await serverStatus(link.home)).running) throw gone;
    const why = (link.embedded && fullDisk(link.home)) || `The Temporal server at ${link.address} does not answer.`;
    if (!warned) reporter.warn(`${why} Waiting for the server.`);
    warned = true;
  };
  const waiting = throughOutage(client, stopped, () => new HistoryReader(client).ending(execution), onAway);
  // Left alone, the client would retry a stopped server for a long while.
  return untilAborted(waiting, stopped).catch((error) => Promise.reject(stopped.aborted ? gone : error));
}

/** The stored JSON, with the order of its keys and the spelling of its numbers kept. */
function printOutput(text: string): void {
  // Indenting may take it past a bound that its compact form is within.
  const indented = attempt(() => dumpJson(parseJson(text), { indent: 2, ascii: true, strict: true }));
  process.stdout.write(`${indented ?? asciiOnly(text)}\n`);
}

/** Prints the result or the failure, and gives the exit code. */
export async function report(here: Connected, ending: Ending, run?: Recorded): Promise<number> {
  const { reporter, flags, link } = here;
  const { id } = reporter;
  const { flawed = false, items } = run?.summary ?? {};
  // A run that was terminated has no summary, and may have items.
  const isRun = run?.type !== "agentSession";
  const hasItems = isRun && (items !== undefined || !run?.summary);
  const { type, message, output, reason = null } = "failure" in ending ? ending.failure : { output: ending.text };
  const offer = (label: string, words: string[]) => reporter.tell(`${label}: ${commandLine(words, flags)}`);
  if (reason === "sample") reporter.warn(String(message));
  else if (type) reporter.warn(type === "CancelledError" ? "The run was cancelled." : `The run failed: ${message}`);
  if (type !== "WorkflowTerminated" && (type || flawed)) {
    if (isRun) offer(type ? "To see what has finished, and the cost" : "To see each item", ["report", id]);
    if (hasItems) offer("To get every item and its answer as a table", ["report", id, "--csv"]);
    const budget =
      reason === "max_run_usd" ? await (await import("../../readers/report.js")).budgetOf(link.client, id) : null;
    const label = type ? "To carry on, reusing what has finished" : "To try again only what failed";
    // A sample is for mending the file, so its items should run again if that changes.
    if (reason === "sample") offer("To run the rest", ["resume", id]);
    else offer(...resumeOffer({ id, reason, budget }, label, hasItems || !type ? ["--failed"] : []));
  }
  if (output !== undefined) printOutput(output);
  if (type === "CancelledError") return EXIT.cancelled;
  const isFlawed = reason === "sample" ? items && items.stopped + items.failed > 0 : flawed;
  return (type && reason !== "sample") || (isFlawed && flags.strict) ? EXIT.failed : EXIT.done;
}
