// A script's exit code fails its step, unless the file reads that code, and so has its own use for it.
import { membersOf } from "../../core/nodes.js";
import type { Node, Path } from "../../core/stored/index.js";
import type { FileScope, Use } from "./scope.js";

export function allowFailureWhereRead(nodes: Node[], scope: FileScope): void {
  for (const node of nodes) {
    for (const step of [node, ...membersOf(node)]) {
      if (step.type !== "script" || !step.mustSucceed) continue;
      const code = step.mcp ? "is_error" : "exit_code";
      const isRead =
        node.type === "for_each"
          ? readsAnyExit(code, node, nodes, scope)
          : readsExit(code, node, step === node ? [] : [step.name], nodes, scope);
      if (isRead) step.mustSucceed = undefined;
    }
  }
}

/** Whether the file reads the exit code of a step, or of a group's `member`: by its name, or within the whole output. */
function readsExit(code: string, node: Node, member: Path, nodes: Node[], scope: FileScope): boolean {
  const { uses, at } = scope;
  const own = node.type === "script" ? [] : ["outputs", ...member];
  const stored = [node.name, ...(own.length > 0 ? own : ["output"])];
  const routed = ["output", ...own];
  const reads = (output: Path, { path, guarded }: Use) => {
    if (!output.every((key, at) => at >= path.length || path[at] === key)) return false;
    if (path.length > output.length) return path[output.length] === code;
    if (path.length < output.length) return own.length > 0 && readsAnyExit(code, node, nodes, scope);
    // The whole may be only asked whether it is there, or for another field, as `.get("stdout")` does.
    const printed = new RegExp(`\\b${patternOf(output)}\\W{0,2}?\\s*(\\|\\s*(to)?json|-?}})`);
    const named = new RegExp(`\\b${patternOf(output)}\\b`);
    const texts = [...at.texts()].map(([{ value }]) => value);
    return !guarded && texts.some((text) => printed.test(text) || (named.test(text) && text.includes(code)));
  };
  const inTemplate = uses.some((use) => reads(stored, use) || (use.where.node === node.name && reads(routed, use)));
  // A condition with no braces may also write `test_output.exit_code`, and in the step's own route `exit_code`.
  const spells = (each: Node, path: Path) => {
    const pattern = new RegExp(`(?<![\\w.'"])${patternOf([...path, code])}\\b`);
    return each.routes.some(({ when = "" }) => !when.includes("{{") && pattern.test(when));
  };
  return inTemplate || nodes.some((each) => spells(each, stored)) || spells(node, routed) || spells(node, own);
}

/**
 * Whether some text reads exit codes out of a group's outputs, as a loop or `selectattr` does, or out of the items of a
 * later group over them. To count the outputs is not to read their codes.
 */
function readsAnyExit(code: string, group: Node, nodes: Node[], { at }: FileScope): boolean {
  const later = nodes.flatMap((node) => (node.type === "for_each" && node.source[0] === group.name ? node.as : []));
  const whens = group.routes.map(({ when }) => when);
  return [...at.texts()].some(([{ value }]) => {
    const words = value.includes(code) ? wordsIn(value) : [];
    const named = ` ${words.join(" ")} `.includes(` ${wordsIn(group.name).join(" ")} outputs `);
    return words.length > 0 && (named || whens.includes(value) || later.some((name) => words.includes(name)));
  });
}

const patternOf = (path: Path): string => path.map((key) => key.replace(/\W/g, ".")).join("(?:_|\\W+)");
const wordsIn = (text: string): string[] => text.match(/[\p{L}\p{N}_]+/gu) ?? [];
