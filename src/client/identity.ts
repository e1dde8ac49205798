// An id stands for one request. A refusal names what differs and quotes nothing, since the earlier one may be another's.

import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { CurfewError } from "../core/errors.js";
import { asRunInput } from "../core/group/fan-out.js";
import type { Plan, StoredRunInput, StoredSessionInput } from "../core/stored/index.js";
import { clip } from "../core/text.js";
import type { Described } from "../history/reader.js";
import { withDefaults } from "../template/inputs.js";
import { fromPlain, parseJson } from "../template/json.js";
import { type Dict, isDict } from "../template/values.js";

export const storedInput = async (run: Described): Promise<StoredRunInput> =>
  asRunInput(await run.input<StoredRunInput>()) ?? { workflow: "" };

export function recordedInputs({ curfew, inputs }: StoredRunInput): Dict {
  const recorded = curfew?.inputs ? parseJson(curfew.inputs) : fromPlain(inputs ?? {});
  return isDict(recorded) ? recorded : new Map();
}

/** A plan's steps, less the limit that a `retry` implies, which a plan of 0.1.0's lacks. */
const stepsOf = ({ files }: Plan): unknown =>
  JSON.parse(JSON.stringify(files.map(({ entry, nodes, output }) => ({ entry, nodes, output }))), (key, value) =>
    key === "max_outage_seconds" && value === 0 ? undefined : value,
  );

export const haveSameSteps = (one: Plan, other: Plan): boolean => isDeepStrictEqual(stepsOf(one), stepsOf(other));

/** The keys, in any order, whose values are not the same in both. */
function differing(one: ReadonlyMap<unknown, unknown>, other: ReadonlyMap<unknown, unknown>): string {
  const keys = [...new Set([...one.keys(), ...other.keys()])];
  return clip(keys.filter((key) => !isDeepStrictEqual(one.get(key), other.get(key))).join(", "), 300);
}

const taken = (id: string, by: string) =>
  new CurfewError(`The id "${id}" belongs to ${by}. Choose another id, or resume that one if it is yours.`);

/** Throws unless `asked` is the run that has the id. What it leaves out is not compared. */
export function requireSameRun(
  id: string,
  earlier: StoredRunInput,
  asked: { workflow?: Plan | string; inputs?: Dict },
) {
  const { workflow = earlier.workflow, inputs } = asked;
  const [name, plan] = typeof workflow === "object" ? [workflow.files[0].name, workflow] : [workflow];
  const had = earlier.curfew?.plan;
  // A file may have been edited, or moved, but one that differs in both ways is another.
  const moved = had && plan && resolve(had.files[0].file) !== resolve(plan.files[0].file);
  if (name !== earlier.workflow || (moved && !haveSameSteps(had, plan))) throw taken(id, "a run of another file");
  const declared = (had ?? plan)?.files[0].inputs ?? [];
  const names = inputs && differing(withDefaults(declared, recordedInputs(earlier)), withDefaults(declared, inputs));
  if (names) throw taken(id, `a run with other inputs (${names})`);
}

const isEmpty = (value: unknown): boolean => !value || (typeof value === "object" && Object.keys(value).length === 0);

/** What a session is asked to do. Its limits, fallbacks and streaming only say how, and may differ in a retry. */
function taskOf({ limits: _, fallback_models: __, stream: ___, curfew, ...task }: StoredSessionInput) {
  const { file, resume } = curfew ?? {};
  const tools = Array.isArray(task.tools) ? [...new Set(task.tools)].sort() : undefined;
  // A schema's `required` follows the order of its keys.
  const output = JSON.parse(JSON.stringify(task.output ?? null), (key, value) =>
    key === "required" && Array.isArray(value) ? value.sort() : value,
  );
  const given = Object.entries({ ...task, tools, file, resume }).filter(([, value]) => !isEmpty(value));
  return new Map<string, unknown>([...given, ["output", output]]);
}

export function requireSameSession(id: string, earlier: StoredSessionInput, asked: StoredSessionInput): void {
  const names = differing(taskOf(earlier), taskOf(asked));
  if (names) throw taken(id, `a session with other input (${names})`);
}
