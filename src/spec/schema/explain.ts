// The words for a value that does not fit its schema, and for a key that the schema lacks.
import * as z from "zod";
import { lazily } from "../../core/cached.js";
import { nearest } from "../../core/text.js";
import { maskSecrets } from "../mask.js";
import type { Cursor } from "../read/tree.js";
import { quote, suggest } from "../report.js";
import { forEach, parallel, step } from "./nodes.js";
import { unfollowed } from "./parts.js";
import { root, workflow } from "./settings.js";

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

export function explain(issue: Issue, at: Cursor): void {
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
      const choice = issue.errors.flat().find(({ code }) => code === "invalid_value");
      if (choice) return describe(choice, at);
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

export function reportUnfollowed(schema: z.ZodType, at: Cursor): void {
  const { severity = "error", advice, unless } = unfollowed.get(schema) ?? {};
  if (!at.given || (unless !== undefined && at.text === unless)) return;
  const message = severity === "error" ? `curfew cannot keep to "${at.label}".` : `"${at.label}" is ignored.`;
  at.report.add(severity, at.keyPlace, message, advice);
}

export function reportUnknown(schema: z.ZodObject, key: string, at: Cursor): void {
  const known = Object.keys(schema.shape).filter((each) => !unfollowed.has(schema.shape[each]));
  const meant = nearest(key, [...known, ...keyHomes().keys()]);
  const misplaced = meant !== undefined && !(meant in schema.shape);
  const here = misplaced && !nearest(key, known) ? undefined : suggest(key, known, "The keys here are");
  const hint = [misplaced && homeOf(meant), here].filter(Boolean).join(" ");
  at.key.error(`Unknown key ${quote(maskSecrets(key))}.`, hint || undefined);
}

/** Where each key belongs, such as "under workflow.limits", for the message about one that stands somewhere else. */
const keyHomes = lazily(() => {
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
  return found;
});

export function homeOf(key: string): string {
  return `${key} belongs ${[...new Set(keyHomes().get(key))].join(", or ")}.`;
}
