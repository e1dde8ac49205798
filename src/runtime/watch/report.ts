// What a run has come to, item by item and over all its attempts. It needs no worker.

import type { Client } from "@temporalio/client";
import { CurfewError } from "../../core/errors.js";
import type { Failure } from "../../core/failure.js";
import { isObject, type Json, tryParseJson } from "../../core/json.js";
import type { Execution } from "../../core/run.js";
import type { GroupInput } from "../../core/run-state.js";
import { addUsage, NO_USAGE, type Usage } from "../../core/usage.js";
import { type Child, childrenOf, closeOf } from "../../history/children.js";
import { type Ending, msOf } from "../../history/events.js";
import { attemptsOf, describe, find, iso, placeOf, startOf } from "../../history/executions.js";
import { HistoryReader, unlessMissing } from "../../history/reader.js";
import { usageOf } from "../../history/usage.js";
import { mapSome } from "../../system/wait.js";
import { ItemNames, parseJson, type Value } from "../../template/index.js";
import { askedFrom } from "./live.js";
import { type Standing, type State, standingOf } from "./state.js";

/** One try at an item or a step. The times are in ISO 8601. */
export interface Attempt extends Standing {
  id: string;
  started_at: string;
  ended_at: string | null;
  usage: Usage;
}

export interface ItemReport extends Omit<Standing, "state"> {
  /** That of its latest attempt, or the one that it will have. */
  id: string;
  key: string;
  /** The name of its `for_each` or parallel group. */
  group: string | null;
  /** `queued`: it has not been started. */
  state: State | "queued";
  /** Over all its attempts. */
  usage: Usage;
  output: Json;
  attempts: Attempt[];
}

export interface Report extends Standing {
  id: string;
  name: string | null;
  started_at: string;
  ended_at: string | null;
  /** Over all its attempts. */
  usage: Usage;
  output: Json;
  /** Those of each `for_each`, in the order of its list. */
  items: ItemReport[];
  /** The agents and sub-workflows outside any `for_each`. */
  steps: ItemReport[];
}

export async function reportOf(client: Client, id: string): Promise<Report> {
  const reader = new HistoryReader(client);
  const found = await find(reader, id);
  if (found.type !== "curfewRun")
    throw new CurfewError(`"${id}" is no run of a workflow file. \`curfew status\` shows a ${found.kind}.`);
  const attempts = await attemptsOf(reader, found);
  const rows = new Rows(reader);
  for (const { first } of attempts) await rows.readRun(first, "");
  const ending = found.open ? undefined : await reader.ending(found);
  return {
    id,
    name: (await placeOf(found)).node ?? null,
    ...standingOf(ending && closeOf("failure" in ending ? ending : {}), (await askedFrom(reader, found)).size > 0),
    started_at: iso(await startOf(reader, (await describe(reader, id, attempts[0]?.last.runId)) ?? found)),
    ended_at: found.open ? null : iso(msOf(found.info.closeTime)),
    usage: (await mapSome(attempts, ({ last }) => usageOf(reader, last))).reduce(addUsage, NO_USAGE),
    output: ending && "result" in ending ? ending.result : null,
    items: [...rows.lists.values()].flat(),
    steps: [...rows.steps],
  };
}

type Ended = Child & { ending?: Ending; endedAt?: number };

/** Gathers rows from one attempt after another. A piece of work keeps its row, by the slots that lead to it. */
class Rows {
  /** Each `for_each`'s items, by its latest list. */
  readonly lists = new Map<string, ItemReport[]>();
  readonly steps = new Set<ItemReport>();
  private readonly bySlot = new Map<string, ItemReport>();

  constructor(private readonly reader: HistoryReader) {}

  async readRun(run: Execution, path: string): Promise<void> {
    for (const child of await this.childrenOf(run)) {
      const slot = `${path}/${child.slot}`;
      if (child.kind === "group") await unlessMissing(this.readGroup(child, slot));
      else {
        const part = /#\d+(\/.+)$/.exec(child.slot ?? "")?.[1] ?? "";
        this.steps.add(
          await this.take(this.row(slot, { id: child.id, key: `${child.node}${part}`, group: null }), child),
        );
        if (child.kind === "run") await unlessMissing(this.readRun(child, slot));
      }
    }
  }

  private async readGroup(group: Ended, path: string): Promise<void> {
    const input = await (await this.reader.start(group)).input<GroupInput>();
    const children = await this.childrenOf(group);
    const name = group.node ?? null;
    if (input?.group.type !== "for_each") {
      for (const child of children) {
        const row = this.row(`${path}/${child.slot}`, { id: child.id, key: child.item ?? "", group: name });
        this.steps.add(await this.take(row, child));
      }
      return;
    }
    const list = parseJson(input.items ?? "[]") as Value[];
    const names = new ItemNames(input.group, list);
    const byId = new Map(children.map((child) => [child.id, child]));
    const errors = errorsIn(group.ending);
    const rows = await mapSome([...list.keys()], async (index) => {
      const [id, key] = [`${group.id}/${index}`, names.key(index)];
      const row = this.row(`${path}/${names.slot(index)}`, { id, key, group: name });
      const child = byId.get(id);
      if (child) return this.take(row, child);
      // An item that could not be rendered has no child.
      const error = row.attempts.length === 0 && Object.hasOwn(errors, key) && errors[key];
      return error ? Object.assign(row, standingOf(closeOf({ failure: { ...error, type: "" } }), false)) : row;
    });
    this.lists.set(path, rows);
  }

  private row(slot: string, names: Pick<ItemReport, "id" | "key" | "group">): ItemReport {
    const blank = {
      state: "queued" as const,
      reason: null,
      message: null,
      usage: NO_USAGE,
      output: null,
      attempts: [],
    };
    const row = this.bySlot.get(slot) ?? { ...names, ...blank };
    this.bySlot.set(slot, row);
    return Object.assign(row, { key: names.key }, row.attempts.length === 0 && { id: names.id });
  }

  private async take(row: ItemReport, child: Ended): Promise<ItemReport> {
    const { reader } = this;
    const { id, kind, startedAt } = child;
    const found = child.ending ? undefined : await describe(reader, id);
    // A child may have ended unseen: after its parent, or after that had continued as new.
    const ending = child.ending ?? (found?.open === false ? await reader.ending(found) : undefined);
    const close = ending && closeOf(ending);
    const standing = standingOf(close, found?.open === true && (await askedFrom(reader, { ...found, kind })).size > 0);
    const usage = close?.usage ?? (await usageOf(reader, { id }));
    const endedAt = child.endedAt ?? msOf(found?.info.closeTime);
    row.attempts.push({ id, ...standing, started_at: iso(startedAt), ended_at: ending ? iso(endedAt) : null, usage });
    return Object.assign(row, standing, { id, usage: addUsage(row.usage, usage), output: outputOf(kind, ending) });
  }

  private async childrenOf(parent: Execution): Promise<Ended[]> {
    const ends = new Map<string, Pick<Ended, "ending" | "endedAt">>();
    const children = await childrenOf(this.reader, parent, async (event) => {
      if (event.type === "child_ended") ends.set(event.id, { ending: await event.ending(), endedAt: event.at });
    });
    return children.map((child) => ({ ...child, ...ends.get(child.id) }));
  }
}

/** As the run's templates read it. */
function outputOf(kind: Child["kind"], ending: Ending | undefined): Json {
  if (!ending || !("result" in ending) || !isObject(ending.result)) return null;
  const { output = null } = ending.result;
  if (kind === "session") return typeof output === "string" ? { result: output } : output;
  return tryParseJson(String(output)) ?? null;
}

function errorsIn(ending: Ending | undefined): Record<string, Pick<Failure, "message" | "reason">> {
  const told = ending && ("failure" in ending ? ending.failure : ending.result);
  const gathered = isObject(told) && typeof told.output === "string" ? tryParseJson(told.output) : undefined;
  return (isObject(gathered) && isObject(gathered.errors) ? gathered.errors : {}) as ReturnType<typeof errorsIn>;
}
