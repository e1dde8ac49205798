// A tool's zod schema is used through Standard Schema, so that it may come from the user's own copy of zod.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { type $ZodType, toJSONSchema } from "zod/v4/core";
import type { JsonObject } from "../core/json.js";
import { listProblems, pathText } from "../schema/wording.js";

/** A zod 4 schema that gives `Args`, or another Standard Schema that can state itself as a JSON Schema. */
export interface InputSchema<Args = unknown> {
  readonly "~standard": StandardSchemaV1.Props<unknown, Args> & Partial<Pick<StandardJSONSchemaV1.Props, "jsonSchema">>;
}

/** What a model is to send: the schema before its defaults and transforms. Throws if JSON cannot express it. */
export function jsonSchemaOf(input: InputSchema): JsonObject {
  const { $schema: _, ...schema } = input["~standard"].jsonSchema?.input({ target: "draft-2020-12" }) ?? convert(input);
  return JSON.parse(JSON.stringify(schema)) as JsonObject;
}

/** For zod/mini and for zod before 4.2, which do not convert themselves. */
function convert(input: InputSchema): Record<string, unknown> {
  if (!("_zod" in input)) throw new Error("it is not from zod 4, and offers no JSON Schema");
  return toJSONSchema(input as unknown as $ZodType, {
    io: "input",
    // An older copy keeps descriptions in a registry of its own.
    override({ zodSchema, jsonSchema }) {
      const { description } = zodSchema as { description?: string };
      if (description) jsonSchema.description = description;
    },
  });
}

export type Parsed<Args> = { args: Args } | { problem: string };

export async function parseArguments<Args>(input: InputSchema<Args>, args: JsonObject): Promise<Parsed<Args>> {
  const result = await input["~standard"].validate(args);
  if (!result.issues) return { args: result.value };
  const problems = result.issues.map(({ path = [], message }) => {
    const keys = path.map((step) => (typeof step === "object" ? step.key : step));
    return keys.length === 0 ? message : `${pathText(keys)}: ${message}`;
  });
  return { problem: ["The arguments are not valid.", ...listProblems(problems)].join("\n") };
}
