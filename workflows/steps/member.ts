// The kinds of step that a group may hold. Each is prepared from its scope, and then runs without it.
import { match } from "../../src/core/match.js";
import type { Member, Prepared, Setting } from "../../src/core/stored/index.js";
import { type Dict, dumpJson, parseJson, type Value } from "../../src/template/index.js";
import { heldCall } from "../common/templates.js";
import type { Visit } from "../run/visit.js";
import { answerOf } from "./agent.js";
import { runScript } from "./script.js";
import { renderAgent } from "./session-job.js";
import { checkSet, renderSet } from "./set.js";
import { inputsFor, subworkflowJob } from "./subworkflow.js";

export function prepare(setting: Setting, step: Member, scope: Dict): Promise<Prepared> {
  return match(step, "type", {
    agent: async (step): Promise<Prepared> => ({ agent: await renderAgent(setting, step, scope) }),
    script: async (step) => ({ script: heldCall(step.script, scope, setting.lineage) }),
    set: async (step) => ({ value: dumpJson(await renderSet(setting, step, scope)) }),
    workflow: async (step) => ({ value: await inputsFor(setting, step, scope) }),
  });
}

export function runMember(visit: Visit, step: Member, prepared: Prepared): Promise<Value> {
  const { agent, script, value } = prepared as Required<Prepared>;
  return match(step, "type", {
    agent: async (step) => parseJson(await answerOf(visit, step, agent)),
    script: async (step) => runScript(visit, step, script),
    set: async (step) => checkSet(step, parseJson(value)),
    workflow: async (step) => parseJson(await visit.child(subworkflowJob(visit.setting, step, value))),
  });
}
