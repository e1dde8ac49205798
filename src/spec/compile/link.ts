// What a file's plan takes from the sub-workflows that it calls, worked out once all of them are compiled.

import { getOrAdd } from "../../core/cached.js";
import type { Node } from "../../core/stored/index.js";
import { unreadInputs } from "../../template/inputs.js";
import { quote, suggest } from "../report.js";
import { digest } from "./digest.js";
import type { CompiledFile } from "./file.js";

export function link(files: CompiledFile[]): void {
  forwardNeeds(files);
  forwardReads(files);
  const work = files.map(workOf);
  const folded = new Map<number, string>();
  for (const { step } of files.flatMap(({ scope }) => scope.calls)) {
    const callee = getOrAdd(folded, step.file, () => digest(reachedFrom(step.file, files).map((index) => work[index])));
    step.digest = digest(step.digest, callee);
  }
  for (const file of files) checkMappings(file, files);
}

/** A caller that forwards its inputs needs those that the callee needs. */
function forwardNeeds(files: CompiledFile[]): void {
  for (let changed = true; changed; ) {
    changed = false;
    for (const { plan, scope } of files) {
      const callees = scope.calls.flatMap(({ step }) =>
        step.inputMapping ? [] : (files[step.file]?.plan.inputs ?? []),
      );
      const needed = new Set(callees.flatMap((input) => (input.needed ? [input.name] : [])));
      for (const input of plan.inputs) {
        if (input.needed || input.fallback !== undefined || !needed.has(input.name)) continue;
        input.needed = changed = true;
      }
    }
  }
}

/** An input that a caller forwards counts as read if a file that gets it declares it or reads it. */
function forwardReads(files: CompiledFile[]): void {
  for (const [index, { plan }] of files.entries()) {
    const reached = reachedFrom(index, files, true).flatMap((each) => files[each]?.plan ?? []);
    const names = new Set(
      reached.flatMap(({ inputs, alsoReads = [] }) => inputs.map(({ name }) => name).concat(alsoReads)),
    );
    for (const { name } of plan.inputs) names.delete(name);
    plan.alsoReads = reached.some(({ alsoReads }) => alsoReads === "all") ? "all" : [...names];
  }
}

function checkMappings({ scope }: CompiledFile, files: CompiledFile[]): void {
  for (const { step, at } of scope.calls) {
    const given = step.inputMapping?.map(([name]) => name);
    const callee = files[step.file]?.plan;
    if (!given || !callee) continue;
    // Working files pass on more than is read. That does harm only where a default stays in force.
    const severity = callee.inputs.some(({ name }) => !given.includes(name)) ? "error" : "warning";
    for (const name of given) {
      const [problem] = unreadInputs(callee, [name]);
      const { keyPlace } = at.get("input_mapping", name);
      if (problem) scope.load.report.add(severity, keyPlace, `${quote(callee.name)} would not read this.`, problem);
    }
    for (const { name, needed } of callee.inputs) {
      if (!needed || given.includes(name)) continue;
      const message = `The sub-workflow needs the input ${quote(name)}, which is not given here.`;
      at.get("input_mapping").key.warn(message, suggest(name, given, "Only these are given:"));
    }
  }
}

/** All that decides a file's result, so that a changed sub-workflow changes the digests of the steps that call it. */
function workOf({ plan: { name, entry, inputs, instructions, context, output, nodes } }: CompiledFile): string {
  const defaults = inputs.map((input) => [input.name, input.fallback]);
  const work = nodes.map((node) => [nodeWork(node), node.routes]);
  return digest(name, entry, defaults, instructions, context, output, work);
}

function nodeWork(node: Node): unknown {
  if (node.type === "parallel") return [node.name, node.members.map(({ name }) => name)];
  if (node.type !== "for_each") return node.digest;
  const work = [node.name, node.source, node.as, node.keyBy, node.step.digest];
  return node.worktree ? [...work, node.worktree.digest] : work;
}

function reachedFrom(start: number, files: CompiledFile[], withInputs = false): number[] {
  const reached = new Set([start]);
  for (const index of reached)
    for (const { step } of files[index]?.scope.calls ?? [])
      if (!withInputs || !step.inputMapping) reached.add(step.file);
  return [...reached];
}
