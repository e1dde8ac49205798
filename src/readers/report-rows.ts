import { getOrAdd } from "../core/cached.js";
import { asDone } from "../core/group/results.js";
import { fieldsIn, isObject, type Json, parseWithDigits, textIn, tryParseJson } from "../core/json.js";
import { rulesOf } from "../core/rules/index.js";
import type { Change, Failure, ForEachGroup, GroupInput, JournalEntry, Question, Usage } from "../core/stored/index.js";
import { NOT_STARTED } from "../core/tally.js";
import { answerText, taskOf, ticketText } from "../core/ticket.js";
import { addUsage, NO_USAGE } from "../core/usage.js";
import { branchesOf } from "../core/worktree.js";
import { type Child, closeOf, type OnEvent } from "../history/children.js";
import { type Ending, type HistoryEvent, msOf } from "../history/events.js";
import { iso } from "../history/executions.js";
import { unlessMissing } from "../history/reader.js";
import type { ChildNode, TreeNode } from "../history/tree.js";
import { INTEGER_MARK } from "../system/long-integers.js";
import { mapSome } from "../system/wait.js";
import { dumpJson, ItemNames, parseJson, toPlain, type Value } from "../template/index.js";
import { askedFrom } from "./live.js";
import { type Standing, type State, standingOf } from "./state.js";

/** One try at an item or a step. The times are in ISO 8601. */
export interface ItemAttempt extends Standing {
  id: string;
  started_at: string;
  ended_at: string | null;
  usage: Usage;
}

export interface ItemReport extends Omit<Standing, "state"> {
  /** The id of its latest attempt, or the id that its first will have. */
  id: string;
  key: string;
  /** Its key, with its group where the key alone could mean two. */
  name: string;
  /** The item, as its list has it. Null for a step. */
  item: Json;
  /** The item's own text, or else the first line of its agent's prompt. */
  asked: string;
  /** Its agent's last words. */
  said: string;
  questions: Question[];
  /** The name of its `for_each` or parallel group. */
  group: string | null;
  /** `queued`: it has not been started. */
  state: State | "queued";
  /** The usage of all its attempts. */
  usage: Usage;
  output: Json;
  /** Its model calls, and the seconds that its agents or its work took, over all its attempts. */
  calls: number;
  seconds: number;
  /** How often a `check` has run for it and has failed, and whether its latest attempt passed. Null if it has none. */
  checks: { runs: number; failures: number; passed: boolean } | null;
  /** How many of its calls were denied, over all its attempts. Null if one of those began before 0.3.0. */
  denials: number | null;
  /** The branch of its worktree. `files_changed` and `change` are as of the last commit. */
  branch: string | null;
  files_changed: string[];
  change: Omit<Change, "branch" | "files" | "diff"> | null;
  /** The patches, which the JSON leaves out. */
  diff?: string;
  attempts: ItemAttempt[];
}

const NOT_BEGUN = { state: "queued", reason: null, message: null, output: null, said: "" } as const;
const OUTDATED = { state: "queued", message: "Its answer is from before its step, or what that reads, changed." };
const DONE = { ...NOT_BEGUN, state: "completed" };

/** One attempt at a `for_each`. */
export interface GroupAttempt {
  input: GroupInput;
  group: ForEachGroup;
  list: Value[];
  rows: ItemReport[];
  /** The indexes of the items that it finished, or first took a result for. */
  ran: number[];
  /** For each row whose latest try is done, in any attempt: its item as JSON, and its step's digest, at that time. */
  basis: ReadonlyMap<ItemReport, { item: string; digest: string }>;
}

/** Gathers rows from one attempt after another. A piece of work keeps its row, by the slots that lead to it. */
export class Rows {
  /** The attempts at each `for_each`, the latest first. */
  readonly lists = new Map<string, [GroupAttempt, ...GroupAttempt[]]>();
  readonly steps = new Set<ItemReport>();
  private readonly basis = new Map<ItemReport, { item: string; digest: string }>();
  private readonly bySlot = new Map<string, ItemReport>();
  /** The latest change of each branch. */
  private readonly changes = new Map<string, Change>();
  /** How each child ended, with its output, which the tree does not keep. */
  private readonly ends = new WeakMap<Child, { ending: Ending; at: number }>();
  /** The first line of each session's prompt, by its id. */
  private readonly prompts = new Map<string, string>();

  constructor(private readonly brief: boolean) {}

  async readRun(run: TreeNode, path: string): Promise<void> {
    const onEvent: OnEvent = (event, child) => this.onEvent(event, child).then(() => this.readScript(event, run, path));
    for (const node of await run.children(onEvent)) {
      const { child } = node;
      const slot = `${path}/${child.slot}`;
      if (child.kind === "group") await unlessMissing(this.readGroup(node, slot));
      else {
        const part = /#\d+(\/.+)$/.exec(child.slot ?? "")?.[1] ?? "";
        const row = this.row(slot, { id: child.id, key: `${child.node}${part}`, group: null });
        this.steps.add(await this.take(row, node, true));
        if (child.kind === "run") await unlessMissing(this.readRun(node, slot));
      }
    }
  }

  /** A script has no workflow. It has a row for as long as its last run is one that did not exit with 0. */
  private async readScript(event: HistoryEvent, run: TreeNode, path: string): Promise<void> {
    if (this.brief || !("name" in event) || event.name !== "curfewScript" || !("opened" in event)) return;
    const key = (await event.input())?.slot.replace(/#\d+$/, "") ?? "";
    const row = this.row(`${path}/${key}`, { id: `${run.id}/${key}`, key, group: null });
    const outcome = "result" in event ? await event.result() : { kind: "cut" as const };
    if (outcome?.kind === "cut") {
      const message = ("failure" in event && (await event.failure?.())?.message) || "The script was interrupted.";
      this.steps.add(Object.assign(row, { state: "failed", message, output: null }));
    } else if (outcome?.kind === "ran" && outcome.exit) {
      const { code: exit_code, stderr } = outcome.exit;
      this.steps.add(Object.assign(row, { state: "completed", message: stderr, output: { exit_code, stderr } }));
    } else if (outcome?.kind === "ran") this.steps.delete(row);
  }

  private async readGroup(group: ChildNode, path: string): Promise<void> {
    const input = await group.input<GroupInput>();
    let reused: Map<number, JournalEntry> | undefined;
    const children = await group.children(async (event, child) => {
      const record = event.type === "activity_scheduled" && event.name === "curfewRecord" && (await event.input());
      if (record && "reused" in record) reused = new Map(record.reused);
      await this.onEvent(event, child);
    });
    const name = group.child.node ?? null;
    if (input?.group.type !== "for_each") {
      for (const node of children) {
        const row = this.row(`${path}/${node.child.slot}`, { id: node.id, key: node.child.item ?? "", group: name });
        this.steps.add(await this.take(row, node, true));
      }
      return;
    }
    const list = parseJson(input.items ?? "[]") as Value[];
    const names = new ItemNames(input.group, list);
    const byId = new Map(children.map((child) => [child.id, child]));
    const errors = errorsIn(this.ends.get(group.child)?.ending);
    const { lineage, keys } = input.setting;
    const { worktree, step } = input.group;
    const ownKeys = list.map((_, index) => names.key(index));
    const branches = worktree && branchesOf(lineage.root, ownKeys, keys);
    const hasMore = Boolean(worktree) || step.type === "workflow" || step.type === "agent";
    const { basis } = this;
    const ran: number[] = [];
    const rows = await mapSome([...ownKeys.entries()], async ([index, key]) => {
      const id = `${group.id}/${index}`;
      const row = this.row(`${path}/${names.slot(index)}`, { id, key, group: name });
      const text = this.brief ? "" : ticketText(toPlain(list[index] ?? null));
      if (text && text !== key) row.asked = text;
      const [item, child, entry] = [dumpJson(list[index] ?? null), byId.get(id), reused?.get(index)];
      if (!this.brief) row.item = parseWithDigits(item, INTEGER_MARK) ?? null;
      const isSame = basis.get(row)?.item === item;
      if (child) this.withChange(await this.take(row, child, hasMore), branches?.[index]);
      else if (entry) Object.assign(row, row.state !== "completed" && DONE, { output: outputOf(entry) });
      // An answer that was paid for is kept in view until there is another, unless it is for another item.
      else if (basis.has(row) && !isSame && rulesOf(lineage.rules).sortsItems) Object.assign(row, NOT_BEGUN);
      else if (basis.has(row) && reused) Object.assign(row, OUTDATED);
      if (child) basis.delete(row);
      if (row.state === "completed" && !basis.has(row)) {
        basis.set(row, { item, digest: step.digest });
        ran.push(index);
      }
      // An item that could not be rendered, or was cancelled before its turn, has no child.
      const error = (row.attempts.length === 0 || row.state === "queued") && Object.hasOwn(errors, key) && errors[key];
      if (!error || error.message === NOT_STARTED) return row;
      return Object.assign(row, standingOf(closeOf({ failure: { ...error, type: error.exception_type } })));
    });
    this.lists.set(path, [{ input, group: input.group, list, rows, ran, basis }, ...(this.lists.get(path) ?? [])]);
  }

  private row(slot: string, names: Pick<ItemReport, "id" | "key" | "group">): ItemReport {
    const standing = { ...NOT_BEGUN, questions: [], attempts: [] };
    const work = { item: null, asked: "", usage: NO_USAGE, calls: 0, seconds: 0, checks: null, denials: 0 };
    const worktree = { branch: null, files_changed: [], change: null };
    const row = getOrAdd(this.bySlot, slot, () => ({ ...names, name: names.key, ...standing, ...work, ...worktree }));
    return Object.assign(row, { key: names.key, name: names.key }, row.attempts.length === 0 && { id: names.id });
  }

  private async take(row: ItemReport, node: ChildNode, hasMore: boolean): Promise<ItemReport> {
    const { id, startedAt } = node.child;
    const end = this.ends.get(node.child);
    const found = end ? undefined : await node.describe();
    const [ending, endedAt] = end ? [end.ending, end.at] : [await node.ending(), msOf(found?.info.closeTime)];
    row.questions = found?.open ? [...(await askedFrom(node)).keys()] : [];
    const standing = standingOf(await node.close(), row.questions.length > 0);
    const sessions = this.brief ? [] : await this.sessionsIn(node, hasMore);
    const fault = await this.readSessions(row, sessions);
    if (ending && sessions.length === 0) row.seconds = addSeconds(row.seconds, (endedAt - startedAt) / 1000);
    const usage = await node.usage();
    // The item's file went on from a failure, of which no other row tells.
    if (row.group && standing.state === "completed") standing.message = fault;
    row.attempts.push({ id, ...standing, started_at: iso(startedAt), ended_at: ending ? iso(endedAt) : null, usage });
    return Object.assign(row, standing, { id, usage: addUsage(row.usage, usage), output: outputOf(ending) });
  }

  /** Adds the words, the checks and the denials of one attempt's sessions to its row. Gives the first one's failure. */
  private async readSessions(row: ItemReport, sessions: ChildNode[]): Promise<string | null> {
    let fault: string | null = null;
    let passed = true;
    for (const node of sessions) {
      const close = await unlessMissing(node.close());
      const { failure } = close ?? {};
      const output = outputOf(this.ends.get(node.child)?.ending) ?? tryParseJson(failure?.answer ?? "");
      row.asked ||= this.prompts.get(node.id) ?? "";
      row.said = answerText(output) || failure?.last_text || row.said;
      // A session that is open, or was cancelled, has told its counters only to its calls.
      const counters = close?.counters ?? (await node.latest())?.counters;
      if (!counters) continue;
      if (failure) fault ??= `Within it, ${node.id} did not finish: ${failure.message}`;
      const { denials, checks } = counters;
      [row.calls, row.seconds] = [row.calls + counters.iterations, addSeconds(row.seconds, counters.seconds)];
      row.denials = row.denials === null || denials === undefined ? null : row.denials + denials;
      if (checks === undefined) continue;
      // A check that passes ends its session, so only the last run can have passed.
      const passes = Number(close !== undefined && checks > 0 && (!failure || failure.reason === "needs_review"));
      const { runs = 0, failures = 0 } = row.checks ?? {};
      passed &&= close !== undefined && !failure;
      row.checks = { runs: runs + checks, failures: failures + checks - passes, passed };
    }
    return fault;
  }

  /** The child if it is a session or else, with `below`, the sessions within it. */
  private async sessionsIn(node: ChildNode, below: boolean): Promise<ChildNode[]> {
    if (node.child.kind === "session") return [node];
    const children = (below && (await unlessMissing(node.children(this.onEvent)))) || [];
    return (await mapSome(children, (each) => this.sessionsIn(each, true))).flat();
  }

  private withChange(row: ItemReport, branch: string | undefined): ItemReport {
    const found = branch && this.changes.get(branch);
    // An item that ended with no commit never had its worktree.
    if (!found) return Object.assign(row, branch && !row.attempts.at(-1)?.ended_at && { branch });
    const { files, diff, branch: _, ...change } = found;
    return Object.assign(row, { branch, files_changed: files, change, diff });
  }

  private readonly onEvent: OnEvent = async (event, child) => {
    if (event.type === "child_ended" && child) this.ends.set(child, { ending: await event.ending(), at: event.at });
    if (event.type === "child_requested" && event.workflowType === "agentSession" && !this.brief)
      this.prompts.set(event.id, taskOf(textIn(fieldsIn(await event.input()).prompt)).split(/[\r\n]/)[0] ?? "");
    if (event.type !== "activity_completed" || event.name !== "curfewSaveWorktree") return;
    const change = (await event.result())?.change;
    if (change) this.changes.set(change.branch, change);
  };
}

/** A child's output as the run's templates read it, with its long integers marked. */
function outputOf(ending: object | undefined): Json {
  const { result } = fieldsIn(ending);
  return (isObject(result) ? parseWithDigits(asDone(result as Json).output, INTEGER_MARK) : null) ?? null;
}

const addSeconds = (a: number, b: number): number => Math.round((a + b) * 1000) / 1000;

function errorsIn(ending?: Ending): Record<string, Pick<Failure, "message" | "reason"> & { exception_type: string }> {
  const { output } = fieldsIn(ending && ("failure" in ending ? ending.failure : ending.result));
  return fieldsIn(fieldsIn(tryParseJson(textIn(output))).errors) as ReturnType<typeof errorsIn>;
}
