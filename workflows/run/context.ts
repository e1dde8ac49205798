import type { FilePlan, Path, Step } from "../../src/core/plan.js";
import { clip } from "../../src/core/text.js";
import { type Dict, dumpJson, isDict, typeName, type Value } from "../../src/template/index.js";
import { fail } from "../common/failures.js";

const CHARS_PER_TOKEN = 4;
const SUMMARY = "_context_summary";

const dict = (fields: Record<string, Value>): Dict => new Map(Object.entries(fields));

/** The value at `path`, if every link before it is a mapping. */
export function valueAt(root: Value, path: Path): Value | undefined {
  return path.reduce<Value | undefined>(
    (value, key) => (value !== undefined && isDict(value) ? value.get(key) : undefined),
    root,
  );
}

/** What a run's templates can read. */
export class Context {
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

  storeError(name: string, error: Dict, gathered: Value | undefined): void {
    this.nodes.set(name, new Map([...(gathered !== undefined && isDict(gathered) ? gathered : []), ["error", error]]));
    this.history.push(name);
  }

  /** Everything, as routes and `output:` see it. */
  whole(): Dict {
    return this.scope(this.nodes, this.inputs);
  }

  /** What a step's own fields see, under the file's context mode. */
  of(step: Step): Dict {
    const { mode } = this.file.context;
    if (mode === "explicit") return this.listed(step);
    const last = this.history.at(-1);
    return this.scope(
      mode === "last_only" ? new Map([...this.nodes].filter(([name]) => name === last)) : this.nodes,
      this.inputs,
    );
  }

  /** The list that a group or a `questions` step runs over. */
  list(path: Path, parse: (text: string) => Value, place: string): Value[] {
    const found = valueAt(this.whole(), path);
    const named = `The source of ${place}, ${path.join(".")},`;
    if (found === undefined) throw fail("ExecutionError", `${named} is undefined.`);
    const list = typeof found === "string" && path[0] === "workflow" ? parse(found) : found;
    if (Array.isArray(list)) return list;
    throw fail(
      "ExecutionError",
      `${named} must be a list, but is of type ${typeName(found)}: ${clip(dumpJson(found), 100)}`,
    );
  }

  /** Shrinks the stored outputs to the file's `context.max_tokens`. */
  trim(): void {
    const { trim } = this.file.context;
    const over = (): boolean => dumpJson(this.whole()).length > (trim?.maxTokens ?? 0) * CHARS_PER_TOKEN;
    if (!trim || !over()) return;
    const names = [...new Set(this.history)].filter((name) => this.nodes.has(name));
    if (trim.strategy === "summarize") {
      const older = names.slice(0, Math.floor(names.length / 2));
      const digest = older.map((name) => `${name}: ${clip(dumpJson(this.nodes.get(name) ?? null), 100)}`).join("; ");
      for (const name of older) this.nodes.delete(name);
      if (older.length > 0)
        this.nodes.set(SUMMARY, dict({ output: dict({ summary: clip(digest, 500), dropped_agents: older }) }));
      return;
    }
    for (const name of names) {
      if (trim.strategy === "drop_oldest") this.nodes.delete(name);
      else this.truncate(name);
      if (!over()) return;
    }
  }

  private truncate(name: string): void {
    const output = valueAt(this.nodes, [name, "output"]);
    if (output === undefined || !isDict(output)) return;
    const cut = (value: Value): Value =>
      typeof value === "string" ? clip(value, Math.max(200, Math.floor(value.length / 4))) : value;
    this.nodes.set(name, dict({ output: new Map([...output].map(([key, value]) => [key, cut(value)])) }));
  }

  private scope(nodes: Dict, input: Dict): Dict {
    const { name, dir, file } = this.file;
    const context = dict({ iteration: this.history.length, history: [...this.history] });
    return new Map([...nodes, ["workflow", dict({ input, name, dir, file })], ["context", context]]);
  }

  private listed(step: Step): Dict {
    const nodes: Dict = new Map();
    const inputs: Dict = new Map(["script", "set", "wait", "workflow"].includes(step.type) ? this.inputs : []);
    for (const { path, optional } of step.input) {
      const isInput = path[0] === "workflow";
      const found = isInput ? copy(this.inputs, inputs, path.slice(2)) : copy(this.nodes, nodes, this.longForm(path));
      if (found) continue;
      if (!optional)
        throw fail("ExecutionError", `"${step.name}" lists the input ${path.join(".")}, which has no value.`);
      if (isInput && path[2] !== undefined && !inputs.has(path[2])) inputs.set(path[2], null);
    }
    return this.scope(nodes, inputs);
  }

  /** `s.a.b` is short for `s.output.a.b`. */
  private longForm([name = "", ...rest]: Path): Path {
    return rest.length === 0 || valueAt(this.nodes, [name, ...rest.slice(0, 1)]) !== undefined
      ? [name, ...rest]
      : [name, "output", ...rest];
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
  const inner: Dict = new Map(before !== undefined && isDict(before) ? before : []);
  to.set(key, inner);
  return copy(value, inner, rest);
}
