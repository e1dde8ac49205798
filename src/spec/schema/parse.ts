// Checks a part of a file against its schema, and words what does not fit.
import type { z } from "zod";
import { isObject } from "../../core/json.js";
import type { Cursor, Key } from "../read/tree.js";
import { quote, suggest } from "../report.js";
import { prepare } from "./prepare.js";

type Issue = z.core.$ZodIssue;

const KINDS: Record<string, string> = {
  string: "a text",
  text: "a text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  list: "a list",
  object: "a mapping",
  record: "a mapping",
  mapping: "a mapping",
  null: "empty",
};

/**
 * The data at `at`. What does not fit is reported and left out, so that the rest can still be checked; the result is
 * undefined if a key that the part cannot do without is among it.
 */
export function parse<Schema extends z.ZodType>(schema: Schema, at: Cursor): z.infer<Schema> | undefined {
  const data = prepare(schema, at);
  for (let first = true; ; first = false) {
    // Compiling zod's fast path takes longer than checking one file without it.
    const result = schema.safeParse(data, { jitless: true });
    if (result.success) return result.data;
    const issues = result.error.issues.flatMap(withinUnion);
    if (first) for (const issue of issues) explain(issue, at.get(...(issue.path as Key[])));
    if (!issues.map((issue) => remove(data, issue.path as Key[])).includes(true)) return undefined;
  }
}

/** The issues of the one branch that the value was meant for, if it is plain which. */
function withinUnion(issue: Issue): Issue[] {
  if (issue.code !== "invalid_union") return [issue];
  const meant =
    issue.errors.find((branch) => branch.some(({ path }) => path.length > 0)) ??
    issue.errors.find((branch) => branch.some(({ code }) => code === "invalid_value"));
  return meant?.flatMap(withinUnion).map((inner) => ({ ...inner, path: [...issue.path, ...inner.path] })) ?? [issue];
}

/** Deletes the deepest key on `path` that is there. */
function remove(data: unknown, [key, ...rest]: Key[]): boolean {
  if (key === undefined) return false;
  if (Array.isArray(data)) return remove(data[Number(key)], rest);
  if (!isObject(data) || !Object.hasOwn(data, key)) return false;
  return remove(data[key], rest) || delete data[key];
}

function explain(issue: Issue, at: Cursor): void {
  const { tree, label } = at;
  // An unset variable is reported as such, or is for another worker to fill in.
  if (tree?.kind === "broken" || (tree?.kind === "text" && tree.expansion?.unset.size)) return;
  if (tree === undefined) {
    const choices = issue.code === "invalid_value" ? `It is one of ${issue.values.join(", ")}.` : undefined;
    at.error(`The key "${label}" is missing.`, choices ?? `Add "${label}:" to this mapping.`);
  } else if (tree.kind === "text" && tree.notYaml) {
    at.report.error(tree.notYaml.place, tree.notYaml.message, `This file is included as ${label}.`);
  } else (tree.kind === "text" && tree.style === "file" ? at.key : at).error(...describe(issue, at));
}

function describe(issue: Issue, at: Cursor): [message: string, hint?: string] {
  const { label } = at;
  switch (issue.code) {
    case "invalid_type":
      return [
        `${label} must be ${KINDS[issue.expected] ?? "given"}, not ${shown(at, issue.expected)}.`,
        typeHint(issue.expected, at),
      ];
    case "invalid_value":
      return [
        `${label} cannot be ${shown(at, "word")}.`,
        suggest(at.text ?? "", issue.values.map(String), "It is one of"),
      ];
    case "too_small":
      if (issue.origin === "string") return [`${label} must not be empty.`];
      if (issue.origin === "array") return [`${label} needs ${issue.minimum} or more entries.`];
      return [`${label} must be ${issue.inclusive ? "at least" : "above"} ${issue.minimum}.`];
    case "too_big":
      return [`${label} must be at most ${issue.maximum}.`];
    case "invalid_union": {
      const kinds = issue.errors.flatMap(([each]) => (each?.code === "invalid_type" && KINDS[each.expected]) || []);
      return [`${label} cannot be ${shown(at, "")}.`, kinds.length > 1 ? `It is ${kinds.join(", or ")}.` : undefined];
    }
    default:
      if (issue.code !== "custom" || !issue.params) return [issue.message];
      return [`${label} is not ${issue.params.wants}.`, `Write such as ${issue.params.example}.`];
  }
}

/** A value is quoted only where a secret has no business, and as it was written. */
function shown({ tree }: Cursor, expected: string): string {
  const quotable = ["number", "int", "boolean", "word"].includes(expected);
  if (quotable && tree?.kind === "text") return quote(tree.written);
  if (tree?.kind === "boolean" || (quotable && tree?.kind === "number")) return String(tree.value);
  return KINDS[tree?.kind ?? "null"] ?? "that";
}

function typeHint(expected: string, { tree }: Cursor): string | undefined {
  if (expected === "string")
    return tree?.kind === "null" ? 'Write "" for an empty text.' : 'Put it in quotes, or start a block with "|".';
  if (expected === "array") return 'Write [one, two], or one "- " line for each entry.';
  if (expected === "object" || expected === "record") return 'Write "key: value" lines below it, indented.';
  return tree?.kind === "text" && tree.value.includes("{{")
    ? "This key takes no template, but it does take ${NAME}."
    : undefined;
}
