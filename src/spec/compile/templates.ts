// Checks each template's syntax, gathers the files that it includes, and notes what it reads.
import type { Pairs, Path, Template } from "../../core/stored/index.js";
import { type Inspection, inspect, inspectWhen } from "../../template/index.js";
import { placeAt } from "../read/locate.js";
import type { Unreadable } from "../read/source.js";
import type { Cursor, TextNode } from "../read/tree.js";
import { quote } from "../report.js";
import type { TemplateScope } from "./scope.js";

/** The template at `at`; empty if there is none. */
export function template(at: Cursor, scope: TemplateScope): Template {
  const { tree } = at;
  if (tree?.kind !== "text") return "";
  if (!tree.value.includes("{")) return tree.value;
  const found = inspect(parsable(tree));
  const [included] = found.includes.values();
  if (included && tree.style === "file") return withIncludes(tree, found, scope);
  if (included) {
    const message = "Only a template that is read with !file can include, import or extend another.";
    scope.load.report.error(placeAt(tree, included.at), message, "Move this template to a file of its own.");
  }
  note(found, tree, scope);
  return tree.value;
}

export function optionalTemplate(at: Cursor, scope: TemplateScope): Template | undefined {
  return at.given ? template(at, scope) : undefined;
}

export function templates(at: Cursor, scope: TemplateScope): Pairs<Template> {
  return at.entries().map(([name, value]) => [name, template(value, scope)]);
}

export function templateList(at: Cursor, scope: TemplateScope): Template[] {
  return at.items().map((item) => template(item, scope));
}

export function isTemplated(text: string): boolean {
  return /\{[{%]/.test(text);
}

export function checkWhen({ tree }: Cursor, scope: TemplateScope): void {
  if (tree?.kind === "text") note(inspectWhen(parsable(tree)), tree, scope);
}

/** The dotted path to a list, as a `source` gives it. */
export function sourcePath(at: Cursor, scope: TemplateScope): Path {
  const path = at.text?.trim().split(".") ?? [];
  const hint = "Write step.output.field, group.outputs.member.field or workflow.input.name.";
  if (at.text === undefined) return path;
  if (/[{}[\]]/.test(at.text)) {
    at.error("source is a plain dotted path: no template, and no index.", hint);
  } else if (path.length < 3 || path.includes("")) {
    at.error("source needs three or more names with dots between them.", hint);
  } else scope.uses.push({ path, guarded: false, where: scope.where, place: () => at.place });
  return path;
}

/** A number stands in for each unset variable, so that the reads around it are found for the worker that has it. */
function parsable({ value, expansion }: TextNode): string {
  // A template counts "\r\n" as one character, which would shift every offset after it.
  const text = value.replaceAll("\r\n", " \n");
  return text.replace(/\$\{([^}:]{1,256})\}/g, (match, name) =>
    expansion?.unset.has(name) ? "1".repeat(match.length) : match,
  );
}

function note({ problems, reads }: Inspection, text: TextNode, { load, uses, where }: TemplateScope): void {
  for (const { at, message, hint } of problems) load.report.error(placeAt(text, at), message, hint);
  for (const { at, ...read } of reads) uses.push({ ...read, where, place: () => placeAt(text, at) });
}

const OUTSIDE: Unreadable = { problem: "is outside the folder of the prompt file" };

function withIncludes(prompt: TextNode, first: Inspection, scope: TemplateScope): Template {
  const { reader, report } = scope.load;
  const includes = new Map<string, TextNode>();
  const sound: Pairs<string> = [];
  const pending: [TextNode, Inspection][] = [[prompt, first]];
  for (const [from, { includes: names }] of pending) {
    for (const [name, { at, optional }] of names) {
      if (includes.has(name)) continue;
      const place = placeAt(from, at);
      const source = name.split("/").includes("..")
        ? OUTSIDE
        : reader.find(name.replace(/^\/+/, ""), place, prompt.place.source);
      if ("problem" in source) {
        const hint = source.hint ?? "Templates are looked up in the folder of the file that !file names.";
        if (!optional || source.place)
          report.error(source.place ?? place, `The template ${quote(name)} ${source.problem}.`, hint);
        continue;
      }
      const text = reader.fileText(source);
      includes.set(name, text);
      scope.included?.push(name, text.written);
      const found = inspect(parsable(text));
      pending.push([text, found]);
      // A file's own mistakes are placed in that file. What it reads depends on how the files are put together.
      note({ ...found, reads: [] }, text, scope);
      if (found.problems.length === 0) sound.push([name, parsable(text)]);
    }
  }
  note(inspect({ source: parsable(prompt), includes: sound }), prompt, scope);
  return { source: prompt.value, includes: [...includes].map(([name, { value }]) => [name, value]) };
}
