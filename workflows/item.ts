import type { Done } from "../src/core/run.js";
import type { ItemInput } from "../src/core/run-state.js";
import { NO_USAGE } from "../src/core/usage.js";
import { type Dict, dumpJson, parseJson } from "../src/template/index.js";
import { Lifecycle } from "./common/lifecycle.js";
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
    const totals = { usage: NO_USAGE, flawed: false };
    enterChild(life, input.setting);
    life.place = () => `the step "${step.name}"`;
    life.onFailure = ({ type, message, reason, budget }) => ({ type, message, reason, budget, usage: totals.usage });
    const setting = step.type === "agent" ? await settled(input.setting) : input.setting;
    const precedents = new EarlierWork((await loadJournal(previous)).entries);
    const visit = new Visit(setting, step.name, `${step.name}#1`, precedents, totals, () => ({ path: "agent" }));
    try {
      return { output: dumpJson(await runMember(visit, step, parseJson(scope) as Dict)), ...totals };
    } catch (error) {
      throw tooLarge(`"${step.name}"`, error);
    }
  });
}
