// An answer stands only once the session's check has passed.
import { DEFAULT_CHECKS } from "../limits/settings.js";
import { stop } from "../limits/stops.js";
import type { CheckOutcome, Failure, ModelReplied } from "../stored/index.js";
import { plural } from "../text.js";
import type { Effects } from "./effects.js";
import type { Session } from "./session.js";
import { forReview } from "./unfinished.js";

const QUOTED_IN_STOP = 1500;

/** Gives `passed`, or `again` once the model has been told what failed, or the stop. */
export async function checkAnswer(
  session: Session,
  effects: Effects,
  check: string,
  reply: ModelReplied,
): Promise<"passed" | "again" | Failure> {
  const { state } = session;
  const outcome = await run(session, effects, check, reply);
  const { runs = 0, failures = 0, last } = state.checks ?? {};
  state.checks = { runs: runs + 1, failures: failures + Number(!outcome.passed) };
  if (outcome.passed) return "passed";

  const { print, text, brief, before, after, doubt } = outcome;
  if (doubt === "tests") return forReview(brief ?? text, reply);
  state.checks.last = { print, files: after, toolCalls: state.toolCalls };
  tellFailure(session, reply, text);
  const most = state.limits.max_checks ?? DEFAULT_CHECKS;
  const idle = last?.print === print && (last.files === before || last.toolCalls === state.toolCalls);
  if (!idle && state.checks.failures < most) return "again";
  if (doubt) return forReview(text, reply);
  const how = idle ? ", and neither its files nor the failure changed" : "";
  const end = text.length > QUOTED_IN_STOP ? `…${text.slice(-QUOTED_IN_STOP).toWellFormed()}` : text;
  const cause = `The agent said that it was done, but its check failed ${plural(state.checks.failures, "time")}${how}`;
  const message = `${cause} (max_checks: ${most}).\n${(brief ?? end).replace(/^/gm, "  ")}`;
  return { ...stop("max_checks", message), answer: session.rules.judgesCommits && reply.answer?.json };
}

/** A check is safe to repeat, so one that is cut with time left runs again. */
async function run(session: Session, effects: Effects, check: string, reply: ModelReplied): Promise<CheckOutcome> {
  const { state, input, options, clock } = session;
  const { feedsChecks } = session.rules;
  // A file's step has its text as its templates read it.
  const text = options.file ? { result: reply.entry.text } : reply.entry.text;
  for (;;) {
    const outcome = await effects.runCheck({
      check,
      file: options.file,
      folder: options.folder,
      branch: state.lineage.branch,
      answer: options.file && !feedsChecks ? undefined : (reply.answer?.json ?? JSON.stringify(text)),
      reads: feedsChecks && { item: options.checkedItem, before: session.log.ref },
      first: state.checks?.last ? undefined : feedsChecks,
      context: input.context,
      since: session.now() - clock.elapsedMs,
      deadline: clock.deadline,
      committed: state.lineage.branch === undefined ? undefined : session.rules.judgesCommits,
    });
    if (outcome.kind !== "cut") return outcome;
    if (clock.leftMs <= 0) throw effects.outOfTime();
    await effects.pauseAfterCut();
  }
}

function tellFailure(session: Session, { entry }: ModelReplied, output: string): void {
  const text = `Your answer was not taken, because the check failed. Mend the cause, and answer again.\n\n${output}`;
  const answers = entry.calls.filter(({ effect, problem }) => !effect && !problem);
  for (const { id, tool } of answers)
    session.log.write({ role: "tool", call: id, tool, text: "The answer was not taken.", error: true });
  session.tell(text);
}
