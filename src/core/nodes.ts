import type { AgentStep, Member, Node, Plan } from "./stored/index.js";

/** A group's steps. Any other node has none. */
export const membersOf = (node: Node): Member[] =>
  node.type === "parallel" ? node.members : node.type === "for_each" ? [node.step] : [];

export const agentsIn = (node: Node): AgentStep[] => [node, ...membersOf(node)].filter((step) => step.type === "agent");

/** `node`, and all that it holds or calls, at any depth. */
export function nodesUnder(plan: Plan, node: Node): Node[] {
  const found = new Set([node]);
  for (const each of found) {
    const inner = each.type === "workflow" ? plan.files[each.file]?.nodes : membersOf(each);
    for (const step of inner ?? []) found.add(step);
  }
  return [...found];
}

export const hasScripts = (plan: Plan, node: Node): boolean =>
  nodesUnder(plan, node).some(({ type }) => type === "script");

export const hasItems = (plan: Plan, node: Node): boolean =>
  nodesUnder(plan, node).some(({ type }) => type === "for_each");

export const hasChecks = (plan: Plan, node: Node): boolean =>
  nodesUnder(plan, node).some((each) => each.type === "agent" && each.check !== undefined);
