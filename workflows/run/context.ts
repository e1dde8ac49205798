import type { Failure, FilePlan, Path, Step } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import type { Dict, Value } from "../../src/template/index.js";
import { dumpJson, isDict, mappedValue, parseJson, pyStr, typeName, valueAt } from "../../src/template/index.js";
import { fail } from "../common/failures.js";

/** For fields whose names are our own: an object would move a name that looks like an integer. */
export const dict = (fields: Record<string, Value>): Dict => new Map(Object.entries(fields));

/** What a run's templates can read. */
export class TemplateContext {
  constructor(
    private readonly file: FilePlan,
    readonly inputs: Dict,
    /** Each node as templates see it, in the order that they first ended. */
    readonly nodes: Dict,
    readonly history: string[],
  ) {}

  /** Stores what a node gave. A group's result has no `output` level, nor has any mapping that looks like one. */
  store(name: string, result: Value, isGroup: boolean): void {
    const groupLike = isDict(result) && result.has("outputs") && result.has("errors");
    const level: Dict = isGroup ? new Map() : dict({ output: result });
    this.nodes.set(name, groupLike ? new Map([...level, ...result]) : level);
    this.history.push(name);
  }

  /** Stores why a node failed, beside what it had gathered if it is a group. */
  storeError(name: string, { type, message, reason, output }: Failure): void {
    const gathered = output === undefined ? undefined : parseJson(output);
    const error = dict({ exception_type: type, message, reason });
    this.nodes.set(name, new Map([...(isDict(gathered) ? gathered : []), ["error", error]]));
    this.history.push(name);
  }

  /** Everything, as routes and `output:` see it. */
  whole(): Dict {
    return this.scope(this.nodes);
  }

  /** What a step's own fields see, under the file's context mode. */
  of(step: Step): Dict {
    const scope = this.scopeOrLack(step);
    if ("missing" in scope) throw fail("ExecutionError", scope.missing);
    return scope;
  }

  /** The same, or why there is none: an entry of the step's `input` has no value. */
  scopeOrLack(step: Step): Dict | { missing: string } {
    const { mode } = this.file.context;
    if (mode === "explicit") return this.listed(step);
    const last = this.history.at(-1);
    const nodes = mode === "last_only" ? new Map([...this.nodes].filter(([name]) => name === last)) : this.nodes;
    return this.scope(nodes);
  }

  /** The list that a group or a `questions` step runs over. */
  list(path: Path, place: string): Value[] {
    const found = valueAt(this.whole(), path);
    const named = `The source of ${place}, ${path.join(".")},`;
    if (found === undefined) throw fail("ExecutionError", `${named} is undefined.`);
    const list = typeof found === "string" && path[0] === "workflow" ? mappedValue(found) : found;
    if (Array.isArray(list)) return list;
    const shown = clip(dumpJson(found), 100);
    throw fail("ExecutionError", `${named} must be a list, but is of type ${typeName(found)}: ${shown}`);
  }

  private scope(nodes: Dict, input = this.inputs): Dict {
    const { name, dir, file } = this.file;
    const builtIn = {
      workflow: dict({ input, name, dir, file }),
      context: dict({ iteration: this.history.length, history: [...this.history] }),
    };
    const scope = new Map(nodes);
    // A node may have either name too.
    for (const [key, fields] of Object.entries(builtIn))
      scope.set(key, new Map([...((nodes.get(key) as Dict | undefined) ?? []), ...fields]));
    return scope;
  }

  private listed(step: Step): Dict | { missing: string } {
    const nodes: Dict = new Map();
    const inputs: Dict = new Map(step.type === "agent" ? [] : this.inputs);
    for (const { path, optional } of step.input) {
      const [root, field, name] = path;
      // The file's name and paths are always there.
      if (root === "workflow" && field !== "input") continue;
      const isInput = root === "workflow";
      if (isInput ? copy(this.inputs, inputs, path.slice(2, 3)) : copy(this.nodes, nodes, this.pathOf(path))) continue;
      if (!optional) return { missing: `"${step.name}" lists the input ${path.join(".")}, which has no value.` };
      if (isInput && name !== undefined) inputs.set(name, null);
    }
    return this.scope(nodes, inputs);
  }

  /** What an entry of `input` brings in. `s.a.b` is short for `s.output.a.b`, and a group's errors come whole. */
  private pathOf(entry: Path): Path {
    const [name = "", level, ...rest] = entry;
    if (level === undefined) return entry;
    if (valueAt(this.nodes, [name, level]) === undefined)
      return [name, "output", ...(level === "output" ? [] : [level]), ...rest];
    if (level === "errors") return [name, level];
    return level === "outputs" && valueAt(this.nodes, [name, "type"]) === "for_each" ? entry.slice(0, 3) : entry;
  }
}

/** Copies what is at `path` into `to`, and says whether it was there. A list on the way is copied whole. */
function copy(from: Dict, to: Dict, [key, ...rest]: Path): boolean {
  if (key === undefined) {
    for (const [name, value] of from) to.set(name, value);
    return true;
  }
  const value = from.get(key);
  if (value === undefined) return false;
  if (rest.length === 0 || Array.isArray(value)) return Boolean(to.set(key, value));
  if (!isDict(value)) return false;
  const before = to.get(key);
  const inner: Dict = new Map(isDict(before) ? before : []);
  to.set(key, inner);
  return copy(value, inner, rest);
}

const CHARS_PER_TOKEN = 4;
const SHORTEST_CUT = 200;

/** As Python would write it, so that the same outputs are trimmed as in Conductor. */
const sizeOf = (value: Value): number => dumpJson(value, { spaced: true, ascii: true }).length;

/** Shrinks the stored outputs to the file's `context.max_tokens`. */
export function trim(context: TemplateContext, rule: FilePlan["context"]["trim"]): void {
  if (!rule) return;
  const { nodes, history } = context;
  let size = sizeOf(context.whole());
  const fits = (): boolean => Math.floor(size / CHARS_PER_TOKEN) <= rule.maxTokens;
  const oldestFirst = [...new Set(history)];
  if (rule.strategy === "summarize") {
    if (!fits()) summarize(nodes, oldestFirst.slice(0, -Math.max(1, Math.floor(oldestFirst.length / 2))));
    return;
  }
  for (const name of oldestFirst) {
    if (fits()) return;
    const node = nodes.get(name);
    if (!isDict(node)) continue;
    size -= sizeOf(new Map([[name, node]]));
    if (rule.strategy === "drop_oldest") nodes.delete(name);
    else {
      const shorter = truncated(node);
      nodes.set(name, shorter);
      size += sizeOf(new Map([[name, shorter]]));
    }
  }
}

/** The first `length` UTF-16 units of `text`, with no character split. */
const head = (text: string, length: number): string => text.slice(0, length).replace(/[\ud800-\udbff]$/, "");

function truncated(node: Dict): Dict {
  const output = node.get("output");
  if (!isDict(output)) return node;
  const cut = (value: Value): Value =>
    typeof value === "string" && value.length >= SHORTEST_CUT + CHARS_PER_TOKEN
      ? `${head(value, Math.max(SHORTEST_CUT, Math.floor(value.length / 4)))}... [truncated]`
      : value;
  return new Map(node).set("output", new Map([...output].map(([key, value]) => [key, cut(value)])));
}

function summarize(nodes: Dict, older: string[]): void {
  const glimpse = (value: Value): string => (typeof value === "string" ? `${head(value, 50)}...` : pyStr(value));
  const lines = older.flatMap((name) => {
    const output = valueAt(nodes, [name, "output"]) ?? nodes.get(name);
    if (output === undefined) return [];
    const fields = isDict(output) ? [...output].map(([key, value]) => `${key}=${glimpse(value)}`) : [glimpse(output)];
    return [[`${name}:`, ...fields].join(" ")];
  });
  if (lines.length === 0) return;
  for (const name of older) nodes.delete(name);
  const output = dict({ summary: head(lines.join("; "), 500), dropped_agents: older });
  nodes.set("_context_summary", dict({ output }));
}
