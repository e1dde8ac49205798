import { sleep } from "@temporalio/workflow";
import type { WaitStep } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import { type Dict, float, type Value } from "../../src/template/index.js";
import { fail } from "../common/failures.js";
import { fingerprint, optionalText, text } from "../common/templates.js";
import { code, setMemos, summary } from "../common/visibility.js";
import type { Visit } from "../run/visit.js";

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const MAX_MS = 24 * 3_600_000;

export async function runWait(visit: Visit, step: WaitStep, scope: Dict): Promise<Value> {
  const duration = (await text(step.duration, scope, `the duration of "${step.name}"`)).trim();
  const reason = await optionalText(step.reason, scope, `the reason of "${step.name}"`);
  const [, amount, unit = "s"] = /^([\d.]+(?:e[-+]?\d+)?)\s*(ms|s|m|h)?$/i.exec(duration) ?? [];
  const ms = Number(amount) * (UNIT_MS[unit.toLowerCase()] ?? Number.NaN);
  if (!(ms > 0 && ms <= MAX_MS)) {
    const wanted = "seconds, or a number with ms, s, m or h, above 0 and at most 24 hours";
    throw fail("ValidationError", `The duration of "${step.name}" must be ${wanted}, not "${clip(duration, 80)}".`);
  }
  const seconds = await visit.remember(fingerprint(step.digest, String(ms)), async () => {
    const since = Date.now();
    if (visit.rules.tellsReaders) setMemos({ curfewWait: step.name });
    await sleep(Math.ceil(ms), { summary: summary(`wait ${code(step.name, 40)}${reason ? ` ${code(reason)}` : ""}`) });
    return (Date.now() - since) / 1000;
  });
  return new Map([["waited_seconds", float(seconds)]]);
}
