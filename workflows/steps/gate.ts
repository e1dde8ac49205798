import type { GateStep } from "../../src/core/stored/index.js";
import type { Dict } from "../../src/template/index.js";
import type { Asker } from "../common/asker.js";
import { notice } from "../common/notices.js";
import { fingerprint, text } from "../common/templates.js";
import { dict } from "../run/context.js";
import type { StepOutcome, Visit } from "../run/visit.js";

type GateAnswer = { value: string; words?: string };

export async function runGate(visit: Visit, step: GateStep, scope: Dict, asker: Asker): Promise<StepOutcome> {
  const { name, options } = step;
  const prompt = await text(step.prompt, scope, `the prompt of "${name}"`);
  const optionFor = (value: string) => options.find((option) => option.value === value);
  const ask = async (): Promise<GateAnswer> => {
    if (visit.setting.skipGates) {
      const value = options[0]?.value ?? "";
      await notice(`Gates are skipped, so "${name}" takes its first option, "${value}".`);
      return { value };
    }
    const choices = options.map(({ value, label }) => ({ value, label }));
    const { value } = await asker.ask({ kind: "gate", name, text: prompt, choices, free_text: false });
    const { promptFor, multiline } = optionFor(value) ?? {};
    if (promptFor === undefined) return { value };
    const words = await asker.ask({ kind: "question", name, text: promptFor, choices: [], free_text: true, multiline });
    return { value, words: words.value };
  };
  const { value, words } = await visit.remember(fingerprint(step.digest, prompt), ask);
  const option = optionFor(value);
  const extra: Dict = new Map();
  if (option?.promptFor !== undefined && words !== undefined) extra.set(option.promptFor, words);
  return { output: dict({ selected: value, additional_input: extra }), to: option?.route };
}
