import type { FilePlan } from "../../src/core/stored/index.js";
import { type Dict, dumpJson, isDict, pyStr, type Value, valueAt } from "../../src/template/index.js";
import { dict, type TemplateContext } from "./context.js";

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
