// A run as a tree of workflows. `status`, `report`, `transcript` and `list` all read it here, with no worker.

import type { Client } from "@temporalio/client";
import { lazily } from "../core/cached.js";
import { CurfewError } from "../core/errors.js";
import { isUntold } from "../core/failure.js";
import { asRunInput } from "../core/group/fan-out.js";
import type { Counters, Usage } from "../core/stored/outcomes.js";
import type { ChildMemo, Execution, RunExtras, RunInput } from "../core/stored/run.js";
import type { StoredSessionInput } from "../core/stored/session.js";
import { clip } from "../core/text.js";
import { addUsage, NO_USAGE } from "../core/usage.js";
import { mapSome } from "../system/wait.js";
import { type Child, type Close, childrenOf, closeOf, type OnEvent } from "./children.js";
import { type Ending, msOf } from "./events.js";
import { firstRun, isRun, KINDS, type OwnWorkflow } from "./executions.js";
import { HistoryReader, unlessMissing } from "./reader.js";

export type ChildNode = TreeNode & { child: Child };

export const childNode = (reader: HistoryReader, child: Child) =>
  new TreeNode(reader, { id: child.id }, child) as ChildNode;

export const treeOf = (client: Client, id: string): TreeNode => new TreeNode(new HistoryReader(client), { id });

export const usageOf = async (nodes: TreeNode[]): Promise<Usage> =>
  (await mapSome(nodes, (node) => node.usage())).reduce(addUsage, NO_USAGE);

/** One workflow, through continue-as-new. Each fact is read once, when it is asked for, so make a new one to look again. */
export class TreeNode {
  readonly id: string;
  readonly describe = lazily(() => this.reader.describe(this.id, this.last.runId));
  private below?: Promise<ChildNode[]>;
  /** A session's usage so far, and its counters at its latest model call. */
  readonly latest = lazily(() => unlessMissing(this.readTail()));

  /** `child` is what its parent's history shows of it, which saves most of the requests. */
  constructor(
    readonly reader: HistoryReader,
    private readonly last: Execution,
    readonly child?: Child,
  ) {
    this.id = last.id;
  }

  /** Throws unless the workflow is one of curfew's. */
  async find(): Promise<OwnWorkflow> {
    const { id } = this;
    const described = await this.describe();
    if (!described)
      throw new CurfewError(
        `There is no run or session "${clip(id, 300)}": it is unknown to this server, or has expired. ` +
          "`curfew list` shows what there is.",
      );
    const kind = KINDS.get(described.type);
    if (!kind) throw new CurfewError(`"${id}" is a workflow of the type ${described.type}, not a run or a session.`);
    return { ...described, kind };
  }

  /** The workflow's first run that is still kept. */
  async first(): Promise<Execution> {
    return this.child ?? firstRun(this.reader, (await this.describe()) ?? this.last);
  }

  /** The input of that first run. */
  async input<Input>(): Promise<Input | null | undefined> {
    return (await this.reader.start(await this.first())).input();
  }

  /** When the workflow started, which after continue-as-new is not when its latest run did. */
  async startedAt(): Promise<number> {
    const { runId, info } = await this.find();
    if (!info.firstRunId || info.firstRunId === runId) return msOf(info.startTime);
    const first = await this.reader.describe(this.id, info.firstRunId);
    return msOf((first?.info ?? info).startTime);
  }

  /** The workflow's place in its parent or, for a run, its file's name. */
  async place(): Promise<Partial<Pick<ChildMemo, "node" | "item" | "total">>> {
    const found = await this.find();
    // Any client may have written these.
    const text = (value: unknown) => (typeof value === "string" ? value : undefined);
    if (isRun(found.type)) return { node: text(asRunInput(await found.input<Partial<RunInput>>())?.workflow) };
    const { node, item, total } = (await found.memo("curfew")) ?? {};
    return { node: text(node), item: text(item), total };
  }

  /** How the workflow ended, by its own history. Undefined while it is open. */
  readonly ending = lazily(async (): Promise<Ending | undefined> => {
    const described = await this.describe();
    return described?.open === false ? this.reader.ending(described) : undefined;
  });

  /** A child may have ended unseen: after its parent, or after that had continued as new. */
  async close(): Promise<Close | undefined> {
    if (this.child?.close) return this.child.close;
    const [ending, described] = [await this.ending(), await this.describe()];
    return ending && closeOf(isRun(described?.type) && "result" in ending ? {} : ending);
  }

  /** With `onEvent`, the history is read even if it has been before. */
  children(onEvent?: OnEvent): Promise<ChildNode[]> {
    const { reader } = this;
    const read = async () => childrenOf(reader, await this.first(), onEvent);
    if (onEvent || !this.below) this.below = read().then((all) => all.map((child) => childNode(reader, child)));
    return this.below;
  }

  /** The attempts of a run up to this one, oldest first. Those that have expired are left out. */
  async attempts(): Promise<TreeNode[]> {
    const first = await unlessMissing(this.first());
    if (!first) return [];
    const previous = (await (await this.reader.start(first)).input<{ curfew?: RunExtras }>())?.curfew?.previous;
    return [...(previous ? await new TreeNode(this.reader, previous).attempts() : []), this];
  }

  /** What the workflow and all below it have used, even where it could not say so itself: it is open, or was terminated. */
  async usage(): Promise<Usage> {
    const read = async (): Promise<Usage | undefined> => {
      const found = await this.describe();
      if (!found || !KINDS.has(found.type)) return undefined;
      const told = (await found.memo("curfewSummary"))?.usage ?? (await this.close())?.usage;
      return told ?? (found.type === "agentSession" ? (await this.latest())?.usage : usageOf(await this.children()));
    };
    return this.child?.close?.usage ?? (await unlessMissing(read())) ?? NO_USAGE;
  }

  /** Each model call carries the progress before it, so only the end of the history is read. */
  private async readTail(): Promise<{ usage: Usage; counters?: Counters }> {
    let usage: Usage = NO_USAGE;
    const add = (more?: Usage): Usage => addUsage(usage, more ?? NO_USAGE);
    for await (const event of this.reader.backwards(this.last)) {
      if (event.type === "child_started") usage = add(await new TreeNode(this.reader, { id: event.id }).usage());
      if (event.type === "activity_completed" && event.name === "curfewModel") {
        const outcome = await event.result();
        if (outcome && "usage" in outcome) usage = add(outcome.usage);
      }
      const call = event.type === "activity_scheduled" && event.name === "curfewModel" && (await event.input());
      if (call) return { usage: add(call.progress.usage), counters: call.progress.counters };
      if (event.type === "started" && event.continues)
        usage = add((await event.input<StoredSessionInput>())?.curfew?.state?.usage);
    }
    return { usage };
  }
}

/** Waits until the workflow closes. A failure has its `usage`, however it came about. */
export async function endingWithUsage(reader: HistoryReader, execution: Execution): Promise<Ending> {
  const ending = await reader.ending(execution);
  if ("result" in ending || !isUntold(ending.failure)) return ending;
  return { failure: { ...ending.failure, usage: await new TreeNode(reader, execution).usage() } };
}
