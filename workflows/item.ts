import { failureOf } from "../src/core/failure.js";
import { hasChecks } from "../src/core/nodes.js";
import { rulesOf } from "../src/core/rules/index.js";
import type { Done, ItemInput, RunTotals, Setting } from "../src/core/stored/index.js";
import { taskOf } from "../src/core/ticket.js";
import { NO_USAGE } from "../src/core/usage.js";
import { type Dict, dumpJson, parseJson } from "../src/template/index.js";
import { raise } from "./common/failures.js";
import { Lifecycle } from "./common/lifecycle.js";
import { changeSetting, onLimitsChange } from "./common/limits.js";
import { postStop } from "./common/notices.js";
import { tooLarge } from "./common/templates.js";
import { EarlierWork, loadJournal } from "./run/journal.js";
import { enterChild, settled } from "./run/state.js";
import { Visit } from "./run/visit.js";
import { prepare, runMember } from "./steps/member.js";
import { openWorktree, saveAnswered, saveWorktree, type Ticket, verdictOn } from "./steps/worktree.js";

/** An item that is more than one session or sub-workflow: a `set`, a script, an agent with its validator, or any in a worktree. */
export function runItem(input: ItemInput): Promise<Done> {
  const life = new Lifecycle("leaf");
  return life.run(async () => {
    const { step, scope, previous, worktree } = input;
    const totals: RunTotals = { usage: NO_USAGE, flawed: false, changedAt: previous?.changedAt };
    enterChild(life, input.setting);
    life.place = () => `the step "${step.name}"`;
    let unsaved: { setting: Setting; ticket: Ticket } | undefined;
    life.onFailure = async (ended) => {
      const { type, message, reason, budget, outageUntil, halts } = ended;
      // A session's own answer stays with the session, whose conversation a resume goes on with.
      const answer = ended.counters ? undefined : ended.answer;
      if (answer !== undefined) await postStop(input.setting.lineage, ended);
      const own = { usage: totals.usage, wrote: totals.wrote, answer };
      const failure = { type, message, reason, budget, outageUntil, halts, ...own };
      const stopped = reason === "cancelled" ? reason : `not finished (${reason ?? type})`;
      try {
        const saved = unsaved && (await saveWorktree(unsaved.setting, unsaved.ticket, { ...ended, stopped }));
        // Work that lacks a file cannot be accepted as it is, and only its agent can take the secret out.
        const leak =
          (reason === "needs_review" || reason === "secret") && saved?.change?.secrets && verdictOn(saved, false);
        return leak ? { ...failure, ...leak, message: `${leak.message}\n${message}` } : failure;
      } catch (error) {
        return { ...failure, message: `${message}\n${failureOf(error).message}` };
      }
    };
    const { retry } = input.setting;
    const { refused } = previous ?? {};
    if (retry?.accept && refused) return { output: refused.answer, usage: NO_USAGE };
    const setting = step.type === "agent" || worktree ? await settled(input.setting) : input.setting;
    // Its steps all finished, and their work did not count. So they go over it again, and are told why.
    if (refused) setting.retry = { chosen: "finished", message: [refused.message, retry?.message].join("\n\n").trim() };
    onLimitsChange(
      () => setting,
      (change) => changeSetting(setting, change),
    );
    const earlier = new EarlierWork((await loadJournal(previous)).entries);
    if (worktree && !(retry?.accept && step.type === "agent")) {
      unsaved = { setting, ticket: worktree };
      await openWorktree(setting, worktree.held);
    }
    const visit = new Visit(setting, step.name, `${step.name}#1`, earlier, totals, () => ({ path: "agent" }));
    try {
      const prepared = input.prepared ?? (await prepare(setting, step, parseJson(scope) as Dict));
      if (unsaved) unsaved.ticket = { ...unsaved.ticket, ticket: worktree?.ticket || taskOf(prepared.agent?.prompt) };
      const output = dumpJson(await runMember(visit, step, prepared));
      const saved = unsaved && (await saveAnswered(setting, unsaved.ticket, output));
      unsaved = undefined;
      const judged = rulesOf(setting.lineage.rules).judgesCommits && saved;
      const verdict = judged && verdictOn(judged, hasChecks(setting.plan, step), output, retry?.accept);
      if (verdict) throw raise(verdict);
      return { output, usage: totals.usage, flawed: totals.flawed, wrote: totals.wrote };
    } catch (error) {
      throw tooLarge(`"${step.name}"`, error);
    }
  });
}
