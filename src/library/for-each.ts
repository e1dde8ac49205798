import type { Client } from "@temporalio/client";
import { newId } from "../client/request.js";
import { CurfewError, orFail } from "../core/errors.js";
import { fanOutPlan, fanOutProblem } from "../core/group/fan-out.js";
import type { Json, JsonObject } from "../core/json.js";
import type { ForEachResult } from "../core/stored/index.js";
import { refusalOf, type SharedConnection } from "./handle.js";
import { LibraryRun, tryToStart } from "./runs.js";
import { inputOf, isSchema, parsedBy } from "./sessions.js";
import type { ForEachOptions, RunOutcome } from "./types.js";

class LibraryForEach extends LibraryRun {
  schema?: unknown;

  /** An answer that the schema refuses is that item's error, and no other's. */
  protected override async completed(result: Json, client: Client): Promise<RunOutcome> {
    const { outputs: answers, errors } = result as unknown as ForEachResult<JsonObject>;
    const outputs: Json[] = [];
    const schema = isSchema(this.schema) ? this.schema : undefined;
    let index = 0;
    for (const answer of answers) {
      while (index in errors) index++;
      let parsed = await parsedBy(schema, answer);
      // A run gives an answer that is a text as `{ result }`.
      if ("problem" in parsed && Object.keys(answer ?? {}).join() === "result")
        parsed = await parsedBy(schema, answer.result as never);
      if ("args" in parsed) outputs.push(parsed.args as Json);
      else errors[index] = { exception_type: "ValidationError", message: parsed.problem, reason: null };
      index++;
    }
    return super.completed({ outputs, errors }, client);
  }
}

/** Every item is checked first, so that a slip costs nothing. */
export async function beginForEach(connection: SharedConnection, options: ForEachOptions): Promise<LibraryRun> {
  const { id = newId("for-each"), sample, reuse, memo, typedSearchAttributes, output, ...input } = { ...options };
  const items: Json[] = [];
  const refusal = refusalOf(() => {
    const problem = fanOutProblem({ ...input, items: Array.isArray(input.items) ? [] : input.items });
    if (problem) throw new CurfewError(problem);
    for (const [at, item] of input.items.entries())
      items.push(orFail(`In items[${at}]`, () => inputOf({ output, ...item })) as unknown as Json);
  });
  const run = { sample, reuse, memo, typedSearchAttributes, limits: input.limits, inputs: { items } };
  const fault = refusal ?? (await tryToStart(connection, id, fanOutPlan(input), run));
  return Object.assign(new LibraryForEach(connection, String(id), fault), { schema: output });
}
