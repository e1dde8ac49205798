// A step that a workflow names only by its digest: a script, an mcp step, or the making of a worktree.
import { createHash } from "node:crypto";
import { ApplicationFailure } from "@temporalio/activity";
import { LRUCache } from "lru-cache";
import { getOrTry } from "../../src/core/cached.js";
import { messageOf } from "../../src/core/errors.js";
import type { FailureType } from "../../src/core/failure.js";
import type { FileRef, GroupInput, HeldCall, JsonText } from "../../src/core/stored/index.js";
import type { HistoryReader } from "../../src/history/reader.js";
import type { HeldScript, HeldToolCall, Served } from "../../src/settings/served.js";
import { parseJson } from "../../src/template/json.js";
import type { Dict } from "../../src/template/values.js";
import { fileChanged, heldRenderer } from "../worker/held.js";
import type { Resources } from "../worker/resources.js";

const KINDS = { scripts: "script", toolCalls: "mcp step", worktrees: "worktree" };
type HeldStep<Kind extends keyof typeof KINDS> = NonNullable<ReturnType<Served[Kind]["get"]>>;

const kept = new LRUCache<string, Promise<Dict>>({ max: 8 });

/** What all items of a `for_each` read. It is stored once, in the group's input. */
function sharedScope(reader: HistoryReader, { group, hash }: NonNullable<HeldCall["shared"]>): Promise<Dict> {
  return getOrTry(kept, `${hash} ${group}`, async () => {
    const input = await (await reader.start({ id: group })).input<GroupInput>();
    return parseJson(input?.scopes[0] as JsonText) as Dict;
  });
}

/** The worker's own copy of the step, the file that has it, and what renders its templates with the workflow's values. */
export async function findStep<Kind extends keyof typeof KINDS>(
  { registry, reader }: Resources,
  kind: Kind,
  file: FileRef,
  given: HeldCall,
) {
  const home = registry.of(file, (served) => served[kind].has(given.digest));
  const held = home.served?.[kind].get(given.digest) as HeldStep<Kind> | undefined;
  if (!home.served || !held) throw fileChanged(file.name, KINDS[kind]);
  const call = { ...given, sharedValues: given.shared && (await sharedScope(reader(), given.shared)) };
  return { home, held, call, render: await heldRenderer(home.served.plan, held.origin, call) };
}

/** What a resume knows a rendered step by. */
export function hashOfStep({ credentials }: Resources, parts: unknown[]): string {
  const identity = JSON.stringify(credentials.hideWhole(parts));
  return createHash("sha256").update(identity).digest("hex").slice(0, 16);
}

export function stepFailure(held: HeldScript | HeldToolCall, what: string, type: FailureType = "ExecutionError") {
  return ApplicationFailure.nonRetryable(`The ${"tool" in held ? "mcp step" : "script"} "${held.step}" ${what}`, type);
}

/** Gives what `render` does, and names the step if one of its templates fails. */
export function rendering<Result>(held: HeldScript | HeldToolCall, render: () => Result): Result {
  try {
    return render();
  } catch (error) {
    throw stepFailure(held, `has a template that fails: ${messageOf(error)}`, "TemplateError");
  }
}
