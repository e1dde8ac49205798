// Where each key belongs, for the message about one that stands somewhere else.
import * as z from "zod";
import { forEach, parallel, step } from "./nodes.js";
import { root, workflow } from "./settings.js";

let homes: ReadonlyMap<string, string[]> | undefined;

/** Each key's places, such as "under workflow.limits". */
export function keyHomes(): ReadonlyMap<string, string[]> {
  if (homes) return homes;
  const found = new Map<string, string[]>();
  const walk = (schema: z.core.$ZodType, path: string, place = `under ${path}`): void => {
    if (schema instanceof z.ZodOptional) walk(schema.unwrap(), path);
    if (schema instanceof z.ZodArray) walk(schema.element, path);
    if (schema instanceof z.ZodRecord) walk(schema.valueType, `${path}.NAME`);
    if (schema instanceof z.ZodUnion) for (const option of schema.options) walk(option, path);
    for (const [key, inner] of schema instanceof z.ZodObject ? Object.entries(schema.shape) : []) {
      found.set(key, [...(found.get(key) ?? []), place]);
      walk(inner, path.endsWith(" ") ? path + key : `${path}.${key}`);
    }
  };
  walk(root, "", "at the top of the file");
  walk(workflow, "workflow");
  walk(step, "a step's ", "on a step");
  walk(parallel, "a group's ", "on a parallel group");
  walk(forEach, "a group's ", "on a for_each group");
  homes = found;
  return found;
}

export function homeOf(key: string): string {
  return `${key} belongs ${[...new Set(keyHomes().get(key))].join(", or ")}.`;
}
