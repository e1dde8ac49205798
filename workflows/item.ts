import type { Member, Wire } from "../src/core/plan.js";
import type { Done, Execution, Setting } from "../src/core/run.js";
import { NO_USAGE } from "../src/core/usage.js";
import { type Dict, dumpJson, parseJson } from "../src/template/index.js";
import { Lifecycle } from "./common/lifecycle.js";
import { tooLarge } from "./common/templates.js";
import { loadJournal, Precedents } from "./run/journal.js";
import { settled } from "./run/state.js";
import { Visit } from "./run/visit.js";
import { runMember } from "./steps/index.js";

export interface ItemInput {
  setting: Setting;
  step: Member;
  scope: Wire;
  previous?: Execution;
}

/** An item that is neither one session nor a sub-workflow: a `set`, a script, or an agent with its validator. */
export function runItem(input: ItemInput): Promise<Done> {
  const life = new Lifecycle("leaf");
  return life.run(async () => {
    const { step, scope, previous } = input;
    const tally = { usage: NO_USAGE, flawed: false };
    life.lineage = input.setting.lineage;
    life.onFailure = ({ type, message, reason, budget }) => ({ type, message, reason, budget, usage: tally.usage });
    const setting = step.type === "agent" ? await settled(input.setting) : input.setting;
    const precedents = new Precedents((await loadJournal(previous)).entries);
    const visit = new Visit(setting, step.name, `${step.name}#1`, precedents, tally, () => ({ path: "agent" }));
    try {
      return { output: dumpJson(await runMember(visit, step, parseJson(scope) as Dict)), ...tally };
    } catch (error) {
      throw tooLarge(`"${step.name}"`, error);
    }
  });
}
