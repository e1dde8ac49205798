// Builds trees from files: follows aliases, merge keys and includes, expands variables, and keeps all within bounds.

import { dirname, isAbsolute, join, resolve } from "node:path";
import { isAlias, isMap, isScalar, isSeq, type Node, type Scalar, type YAMLMap } from "yaml";
import { cached, getOrAdd } from "../../core/cached.js";
import { clip } from "../../core/text.js";
import { maskSecrets } from "../mask.js";
import type { Diagnostics } from "../report.js";
import { BOUNDS } from "./bounds.js";
import { type FilePlace, readSource, type SourceFile, type Unreadable } from "./source.js";
import type { MapEntry, TextNode, Tree } from "./tree.js";
import { type Env, expandVariables } from "./variables.js";
import { type ParsedYaml, parseYaml, TOO_DEEP } from "./yaml.js";

interface BuildState {
  source: SourceFile;
  parsed: ParsedYaml;
  /** The files that led here, this one included. */
  including: string[];
  /** The keys that led here, joined with dots. */
  path: string;
  depth: number;
}

/** Where only a text makes sense, so that an included file is never taken for YAML. */
const TEXT_ONLY =
  /^\.(workflow\.instructions\.\d+|(agents\.\d+|for_each\.\d+\.agent)\.(prompt|system_prompt|stdin|value|reason|(args|values|input_mapping|arguments)\..+|validator\.criteria|dialog\.\w+))$/;
const STANDARD_TAG = /^(!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|merge))$/;

export class TreeReader {
  /** By path. */
  readonly sources = new Map<string, SourceFile | Unreadable>();
  private readonly parse = cached(parseYaml);
  private values = 0;
  private includes = 0;
  private characters = 0;

  constructor(
    private readonly env: Env,
    private readonly report: Diagnostics,
  ) {}

  /** The file that `from` names as `written`. Each is read once. */
  find(written: string, from: FilePlace, base = from.source): SourceFile | Unreadable {
    const path = resolve(dirname(base.path), written);
    const name = isAbsolute(written) ? written : join(dirname(base.name), written);
    const source = getOrAdd(this.sources, path, () => readSource(path, name));
    if (this.sources.size > BOUNDS.files) this.report.abort(from, `More than ${BOUNDS.files} files are involved.`);
    return source;
  }

  /** The tree of a workflow file, or undefined if it is not YAML. */
  tree(source: SourceFile): Tree | undefined {
    const parsed = this.parse(source);
    for (const { place, message, hint } of parsed.problems) this.report.error(place, message, hint);
    if (parsed.problems.length > 0) return undefined;
    const scope = { source, parsed, including: [source.path], path: "", depth: 0 };
    return this.build(parsed.root, scope, { source, offset: 0 });
  }

  /** A whole file as one text. Its variables stay as written, since its author may only mean to mention them. */
  fileText(source: SourceFile): TextNode {
    return this.text(source.text, "file", { source, offset: 0 });
  }

  private build(node: unknown, scope: BuildState, near: FilePlace): Tree {
    const place = placeOf(node, scope, near);
    if (++this.values > BOUNDS.values) this.tooLarge(place, `${BOUNDS.values} values`);
    if (scope.depth > BOUNDS.depth) this.report.abort(place, TOO_DEEP);
    if (isAlias(node)) {
      const target = scope.parsed.targets.get(node);
      if (!target)
        return this.broken(place, "This alias has no anchor before it.", 'Quote a text that starts with "*".');
      const [, end = 0] = target.range ?? [];
      if (place.offset < end) return this.broken(place, "This alias is inside the value that it names.");
      return this.build(target, scope, place);
    }
    if (!isScalar(node) && !isMap(node) && !isSeq(node)) return { kind: "null", place };
    if (node.tag === "!file" || node.tag === "!yamlfile")
      return this.include(node.tag, isScalar(node) ? String(node.value) : "", scope, place);
    if (node.tag && !STANDARD_TAG.test(node.tag))
      return this.broken(
        place,
        "This value has an unknown tag.",
        'The only tags are !file and !yamlfile. Quote a text that starts with "!".',
      );
    if (isScalar(node)) return this.scalar(node, place);
    if (isMap(node)) return this.mapping(node, scope, place);
    return {
      kind: "list",
      place,
      items: node.items.map((item, index) => this.build(item, inside(scope, index), place)),
    };
  }

  private scalar(node: Scalar, place: FilePlace): Tree {
    const { value, source = "" } = node;
    if (value === null) return { kind: "null", place };
    if (typeof value === "boolean") return { kind: "boolean", place, value };
    if (typeof value === "number") {
      const float = !/^([-+]?\d+|0[xo].*)$/.test(source);
      const large = !float && !Number.isSafeInteger(value) && source.length < 1000;
      return { kind: "number", place, value, float, exact: large ? BigInt(source) : undefined };
    }
    // Conductor's YAML library reads 1_000 as a number, though YAML 1.2 does not.
    if (node.type === "PLAIN" && !node.tag && /^[-+]?\d{1,20}(_\d{1,20}){1,20}$/.test(source))
      return { kind: "number", place, value: Number(source.replaceAll("_", "")), float: false };
    return this.text(String(value), node.type ?? "PLAIN", place);
  }

  private text(written: string, style: TextNode["style"], place: FilePlace): TextNode {
    const expansion = style === "file" ? undefined : expandVariables(written, this.env);
    if (expansion?.runaway) {
      const hint = "Look for a variable whose value names itself.";
      this.report.abort(
        place,
        `These variables need more than ${BOUNDS.variablePasses} passes, or grow too large.`,
        hint,
      );
    }
    const value = expansion?.text ?? written;
    this.count(Math.max(value.length, written.length), place);
    return { kind: "text", place, value, written, expansion, style };
  }

  private mapping(node: YAMLMap, scope: BuildState, place: FilePlace): Tree {
    const own = new Map<string, MapEntry>();
    const merged: Tree[] = [];
    for (const pair of node.items) {
      const keyPlace = placeOf(pair.key, scope, place);
      const key = isAlias(pair.key) ? scope.parsed.targets.get(pair.key) : pair.key;
      if (!isScalar(key))
        return this.broken(
          place,
          "YAML reads this as a mapping whose key is not a text.",
          'Quote a text that starts with "{{".',
        );
      const name = typeof key.value === "string" ? key.value : (key.source ?? "");
      this.count(name.length, keyPlace);
      if (name === "<<" && key.type === "PLAIN") {
        const tree = this.build(pair.value, { ...scope, depth: scope.depth + 1 }, keyPlace);
        for (const each of tree.kind === "list" ? tree.items : [tree]) merged.push(each);
      } else if (own.has(name)) {
        this.report.error(
          keyPlace,
          `The key "${clip(maskSecrets(name), 60)}" appears twice.`,
          "Remove or rename one of them.",
        );
      } else own.set(name, { keyPlace, tree: this.build(pair.value, inside(scope, name), keyPlace) });
    }
    // A mapping's own keys come first and win, then those of each merged mapping in turn.
    for (const tree of merged) {
      if (tree.kind === "mapping") {
        for (const [key, entry] of tree.entries) if (!own.has(key)) own.set(key, entry);
      } else if (tree.kind !== "broken") {
        this.report.error(tree.place, 'Only mappings can be merged with "<<".', "Write <<: *name or <<: [*one, *two].");
      }
    }
    return { kind: "mapping", place, entries: own };
  }

  private include(tag: string, written: string, scope: BuildState, place: FilePlace): Tree {
    if (written.trim() === "") return this.broken(place, `${tag} needs a path.`, `Write ${tag} folder/name.`);
    if (++this.includes > BOUNDS.includes) this.tooLarge(place, `${BOUNDS.includes} uses of !file`);
    const source = this.find(written, place);
    if ("problem" in source) {
      const hint = source.hint ?? "The path is relative to the folder of the file that names it.";
      return this.broken(source.place ?? place, `The included file "${clip(written, 200)}" ${source.problem}.`, hint);
    }
    if (tag === "!file" && TEXT_ONLY.test(scope.path)) return this.fileText(source);
    if (scope.including.includes(source.path))
      return this.broken(place, `"${clip(written, 200)}" includes itself, directly or through other files.`);
    const parsed = this.parse(source);
    const [problem] = parsed.problems;
    if (tag === "!yamlfile" && problem)
      return this.broken(problem.place, problem.message, "To read a text, use !file.");
    if (tag === "!file" && !isMap(parsed.root) && !isSeq(parsed.root))
      return { ...this.fileText(source), notYaml: problem };
    const including = [...scope.including, source.path];
    return this.build(parsed.root, { source, parsed, including, path: scope.path, depth: scope.depth + 1 }, place);
  }

  private count(characters: number, place: FilePlace): void {
    this.characters += characters;
    if (this.characters > BOUNDS.characters) this.tooLarge(place, `${BOUNDS.characters / 2 ** 20} MiB of text`);
  }

  private tooLarge(place: FilePlace, limit: string): never {
    const hint = "Pass bulk data as an input, or have a script read it.";
    this.report.abort(place, `With its aliases and includes expanded, the file is over the limit of ${limit}.`, hint);
  }

  private broken(place: FilePlace, message: string, hint?: string): Tree {
    this.report.error(place, message, hint);
    return { kind: "broken", place };
  }
}

function inside(scope: BuildState, key: string | number): BuildState {
  return { ...scope, path: `${scope.path}.${key}`, depth: scope.depth + 1 };
}

function placeOf(node: unknown, { source }: BuildState, near: FilePlace): FilePlace {
  const offset = (node as Node | null | undefined)?.range?.[0];
  return offset === undefined ? near : { source, offset };
}
