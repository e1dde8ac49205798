import type { Done } from "../src/core/run.js";
import type { ItemInput, RunTotals } from "../src/core/run-state.js";
import { NO_USAGE } from "../src/core/usage.js";
import { type Dict, dumpJson, parseJson } from "../src/template/index.js";
import { Lifecycle } from "./common/lifecycle.js";
import { changeSetting, onLimitsChange } from "./common/limits.js";
import { tooLarge } from "./common/templates.js";
import { EarlierWork, loadJournal } from "./run/journal.js";
import { enterChild, settled } from "./run/state.js";
import { Visit } from "./run/visit.js";
import { runMember } from "./steps/index.js";

/** An item that is neither one session nor a sub-workflow: a `set`, a script, or an agent with its validator. */
export function runItem(input: ItemInput): Promise<Done> {
  const life = new Lifecycle("leaf");
  return life.run(async () => {
    const { step, scope, previous } = input;
    const totals: RunTotals = { usage: NO_USAGE, flawed: false, changedAt: previous?.changedAt };
    enterChild(life, input.setting);
    life.place = () => `the step "${step.name}"`;
    life.onFailure = ({ type, message, reason, budget, outageUntil }) => ({
      type,
      message,
      reason,
      budget,
      outageUntil,
      usage: totals.usage,
      wrote: totals.wrote,
    });
    const setting = step.type === "agent" ? await settled(input.setting) : input.setting;
    onLimitsChange((change) => changeSetting(setting, change));
    const precedents = new EarlierWork((await loadJournal(previous)).entries);
    const visit = new Visit(setting, step.name, `${step.name}#1`, precedents, totals, () => ({ path: "agent" }));
    try {
      const output = dumpJson(await runMember(visit, step, parseJson(scope) as Dict));
      return { output, usage: totals.usage, flawed: totals.flawed, wrote: totals.wrote };
    } catch (error) {
      throw tooLarge(`"${step.name}"`, error);
    }
  });
}
