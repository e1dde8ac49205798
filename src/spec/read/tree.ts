// A file's values with aliases, merges, includes and variables resolved. Unlike plain objects they know where they
// were written, keep their keys in order, and tell `1.0` from `1`.
import type { Scalar } from "yaml";
import { clip } from "../../core/text.js";
import type { Diagnostics } from "../report.js";
import type { FilePlace, Problem } from "./source.js";
import type { expandVariables } from "./variables.js";

export interface TextNode {
  kind: "text";
  place: FilePlace;
  value: string;
  /** Before variables were expanded. */
  written: string;
  expansion?: ReturnType<typeof expandVariables>;
  /** How the source spells it. `file` is a whole file that `!file` brought in. */
  style: Scalar.Type | "file";
  /** Why an included file was not taken for YAML. */
  notYaml?: Problem;
}

export interface MapEntry {
  keyPlace: FilePlace;
  tree: Tree;
}

export type Tree =
  | TextNode
  /** `exact` is given for an integer too large for `value`. */
  | { kind: "number"; place: FilePlace; value: number; float: boolean; exact?: bigint }
  | { kind: "boolean"; place: FilePlace; value: boolean }
  | { kind: "null"; place: FilePlace }
  /** Stands where an error has already been reported. */
  | { kind: "broken"; place: FilePlace }
  | { kind: "list"; place: FilePlace; items: Tree[] }
  | { kind: "mapping"; place: FilePlace; entries: Map<string, MapEntry> };

export type Key = string | number;

/** A position in a tree, at which a fault can be reported. Where nothing is written, its places are those of the nearest thing that is. */
export class Cursor {
  constructor(
    readonly report: Diagnostics,
    readonly tree: Tree | undefined,
    readonly keyPlace: FilePlace,
    readonly path: Key[] = [],
  ) {}

  get place(): FilePlace {
    return this.tree?.place ?? this.keyPlace;
  }

  /** False for a key that is left out or null. */
  get given(): boolean {
    return this.tree !== undefined && this.tree.kind !== "null";
  }

  get text(): string | undefined {
    return this.tree?.kind === "text" ? this.tree.value : undefined;
  }

  /** A short name for messages, such as `retry` or `args[2]`. */
  get label(): string {
    const [last, before] = [this.path.at(-1), this.path.at(-2)];
    if (last === undefined) return "The file";
    return typeof last === "number" ? `${clip(String(before), 60)}[${last}]` : clip(last, 60);
  }

  /** The key itself, for a fault that is not its value's. */
  get key(): Cursor {
    return new Cursor(this.report, undefined, this.keyPlace, this.path);
  }

  error(message: string, hint?: string): void {
    this.report.error(this.place, message, hint);
  }

  warn(message: string, hint?: string): void {
    this.report.warn(this.place, message, hint);
  }

  get(...keys: Key[]): Cursor {
    return keys.reduce<Cursor>((cursor, key) => cursor.child(key), this);
  }

  has(key: string): boolean {
    return this.child(key).given;
  }

  keys(): string[] {
    return this.tree?.kind === "mapping" ? [...this.tree.entries.keys()] : [];
  }

  entries(): [string, Cursor][] {
    return this.keys().map((key) => [key, this.child(key)]);
  }

  items(): Cursor[] {
    return this.tree?.kind === "list" ? this.tree.items.map((_, index) => this.child(index)) : [];
  }

  /** Every text at or below this position. */
  *texts(): Generator<[TextNode, Cursor]> {
    if (this.tree?.kind === "text") yield [this.tree, this];
    for (const item of this.items()) yield* item.texts();
    for (const [, value] of this.entries()) yield* value.texts();
  }

  private child(key: Key): Cursor {
    const path = [...this.path, key];
    const entry = this.tree?.kind === "mapping" ? this.tree.entries.get(String(key)) : undefined;
    if (entry) return new Cursor(this.report, entry.tree, entry.keyPlace, path);
    const item = this.tree?.kind === "list" && typeof key === "number" ? this.tree.items[key] : undefined;
    return new Cursor(this.report, item, item?.place ?? this.keyPlace, path);
  }
}
