// An item's worktree. Each of these activities can be done again, so one that is cut is.
import { CancellationScope, sleep, workflowInfo } from "@temporalio/workflow";
import { failure } from "../../src/core/failure.js";
import { tryParseJson } from "../../src/core/json.js";
import { layerLimits, resolveLimits } from "../../src/core/limits/settings.js";
import { rulesOf } from "../../src/core/rules/index.js";
import type { Failure, HeldCall, JsonText, Setting, WorktreeSaved } from "../../src/core/stored/index.js";
import { clip, oneLine } from "../../src/core/text.js";
import { answerText } from "../../src/core/ticket.js";
import { dispatch } from "../common/dispatch.js";
import { raise } from "../common/failures.js";
import { notice } from "../common/notices.js";

export type Ticket = { key: string; ticket?: string };

/** How an item ended: with an answer or its agent's last words, and `stopped` unless it is done. */
type Ending = Pick<Failure, "answer" | "last_text"> & { stopped?: string };

const secondsOf = ({ inherited, overrides }: Setting): number =>
  resolveLimits(layerLimits(inherited, overrides)).max_session_seconds;

export async function openWorktree(setting: Setting, worktree: HeldCall): Promise<void> {
  const { lineage, plan, origin, basis } = setting;
  const [{ name, file: path }] = plan.files;
  const group = workflowInfo().parent?.workflowId ?? "";
  const opening = { worktree, file: { name, path }, branch: lineage.branch ?? "", group, origin, basis };
  const placement = { lineage, label: "make the worktree" };
  const seconds = secondsOf(setting);
  while ((await dispatch("curfewOpenWorktree", { ...opening, seconds }, placement)).kind === "cut") await sleep(250);
}

function commitMessage({ lineage, origin }: Setting, { key, ticket = "" }: Ticket, ending: Ending): string {
  const { answer, last_text: last = "", stopped } = ending;
  const { root } = lineage;
  if (!rulesOf(lineage.rules).judgesCommits)
    return `${oneLine(key, 60)}: ${stopped ?? "done"}\n\nThe changes of an item of the curfew run ${root}.\n`;
  const summary = clip(answerText(tryParseJson(answer ?? "") ?? last), 4000);
  const [first = ""] = (ticket || summary).split("\n", 1);
  const subject = oneLine(first.startsWith(key) ? first : [oneLine(key, 40), first].filter(Boolean).join(": "), 72);
  const trailers = [
    `Curfew-Run: ${oneLine(`${root} ${origin ?? ""}`, 1000)}`,
    ...(stopped ? [`Curfew-Stopped: ${stopped}`] : []),
  ];
  const body = [
    subject.endsWith(first) ? ticket.slice(first.length) : ticket,
    subject.endsWith(summary) ? "" : summary,
  ];
  return `${[subject, ...body.map((text) => text.trim()), trailers.join("\n")].filter(Boolean).join("\n\n")}\n`;
}

export function saveWorktree(setting: Setting, ticket: Ticket, ending: Ending): Promise<WorktreeSaved> {
  const { lineage } = setting;
  const { branch = "" } = lineage;
  const done = ending.stopped ? undefined : rulesOf(lineage.rules).judgesCommits;
  const saving = { branch, message: commitMessage(setting, ticket, ending), done };
  return CancellationScope.nonCancellable(async () => {
    for (;;) {
      const outcome = await dispatch("curfewSaveWorktree", saving, { lineage, label: "commit the changes" });
      if (outcome.kind === "cut") continue;
      const { kept, holds = "another repository" } = outcome.change ?? {};
      if (kept) await notice(`The worktree of ${branch} stays in ${kept}: it holds ${holds}, which no commit can.`);
      return outcome;
    }
  });
}

/** Saves the work of an item that has given its `answer`. A check that passed before the last change runs again first. */
export async function saveAnswered(setting: Setting, ticket: Ticket, answer: JsonText): Promise<WorktreeSaved> {
  for (;;) {
    const saved = await saveWorktree(setting, ticket, { answer });
    if (saved.kind === "saved") return saved;
    const run = { ...saved.run, deadline: Date.now() + secondsOf(setting) * 1000 };
    const outcome = await dispatch("curfewRunCheck", run, { lineage: setting.lineage, label: "check" });
    if (outcome.kind === "checked" && outcome.passed) continue;
    const why = outcome.kind === "cut" ? "It did not end within max_session_seconds." : (outcome.brief ?? outcome.text);
    const message = `Files changed after the check had passed, so it ran again, and did not pass.\n${why}`;
    throw raise(failure("ValidationError", message, { reason: "needs_review", answer }));
  }
}

/** Why saved work does not count as done, if it does not. With `checked`, the item has a check, and so is meant to change files. */
export function verdictOn(saved: WorktreeSaved, checked: boolean, answer = "null", accepted = false) {
  if (saved.kind !== "saved" || !saved.change) return undefined;
  const { secrets, file_count } = saved.change;
  const stop = (reason: Failure["reason"], message: string) => failure("ValidationError", message, { reason, answer });
  if (secrets) {
    const files = clip(secrets.join(", "), 1000);
    return stop("secret", `A secret was written to ${files}, so that stays off the branch. Take the secret out of it.`);
  }
  if (saved.doubt) return stop("needs_review", saved.doubt);
  if (accepted && checked && saved.untested)
    return stop(
      "needs_review",
      "Its later steps have changed files since you accepted it, and no check has run on those.",
    );
  if (!checked || file_count > 0) return undefined;
  const words = clip(answerText(tryParseJson(answer)), 1500).replace(/^/gm, "  ");
  return stop("unchanged", `The check passes, but no file was changed.${words.trim() && ` The agent said:\n${words}`}`);
}
