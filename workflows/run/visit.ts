import { failureOf } from "../../src/core/failure.js";
import type { Json } from "../../src/core/json.js";
import { type Rules, rulesOf } from "../../src/core/rules/index.js";
import type { Done, FilePlan, JsonText, RunTotals, Setting } from "../../src/core/stored/index.js";
import { addItems } from "../../src/core/tally.js";
import { addUsage, NO_USAGE, totalTokens } from "../../src/core/usage.js";
import type { Dict, Value } from "../../src/template/index.js";
import { shortActivity } from "../common/dispatch.js";
import { childId } from "../common/ids.js";
import { setMemos } from "../common/visibility.js";
import { asReused, inputOf, type Job, knownResult, startJob } from "./children.js";
import { type EarlierWork, isOutdated } from "./journal.js";

export function fileOf({ plan, file }: Setting): FilePlan {
  return plan.files[file] ?? plan.files[0];
}

/** The names whose texts may spell any value. Undefined under the earlier rules, by which every text may. */
export const untypedIn = (setting: Setting) => rulesOf(setting.lineage.rules).keepsStrings && fileOf(setting).untyped;

/** One execution of one node. All that a step does beyond rendering goes through here, so that a resume can reuse it. */
export class Visit {
  private named?: { path: string; visit?: number };

  constructor(
    readonly setting: Setting,
    readonly node: string,
    /** The node and the number of this pass, which are the same in every attempt of the run. */
    readonly slot: string,
    readonly earlier: EarlierWork,
    private readonly totals: RunTotals,
    /** Gives the path of this visit's children, which is new in every attempt. It is called once, if at all. */
    private readonly name: () => { path: string; visit?: number },
  ) {}

  /** Runs a child workflow, and gives its output. `part` names one of several, such as a step's validator. */
  async child(job: Job, part?: string): Promise<JsonText> {
    const slot = part ? `${this.slot}/${part}` : this.slot;
    const match = this.earlier.take({ slot, hash: job.hash });
    // A group's latest attempt knows all that the earlier ones did, and is the one that a report shows.
    const latest =
      job.type === "curfewGroup" && this.rules.sortsItems && this.earlier.inSlot(slot).findLast(({ id }) => id);
    if (match && latest && latest !== match.entry) Object.assign(match, { entry: latest, same: false });
    // A person has accepted the work as it was done, whatever has changed in the file since.
    const { accept, failed } = this.setting.retry ?? {};
    const stands = failed === "all" && job.type === "agentSession" && match?.entry.result !== undefined;
    if (match && (accept || stands)) match.same = true;
    const { changedAt } = this.totals;
    const result = knownResult(job, match, changedAt);
    this.pass(slot);
    if (result !== undefined) {
      const known = asReused(result);
      if (!part && this.rules.tellsReaders) setMemos({ curfewReused: this.node });
      this.totals.items = addItems(this.totals.items, known.items);
      return known.output;
    }
    this.named ??= this.name();
    const { path, visit } = this.named;
    const place = { id: childId(part ? `${path}/${part}` : path), slot, node: this.node, visit };
    try {
      const done = await (await startJob(this.setting, job, place, inputOf(job, match, changedAt))).done;
      this.count(done);
      return done.output;
    } catch (error) {
      const { usage = NO_USAGE, wrote, items } = failureOf(error);
      this.count({ usage, wrote, items, flawed: true });
      throw error;
    }
  }

  /** Whether it has started a child, and not only taken an earlier attempt's results. */
  get worked(): boolean {
    return this.named !== undefined;
  }

  /** The hashes of this step's finished scripts that nothing has outdated, and whose output `stands`. Call it once, before the script. */
  knownScripts(stands: (output: JsonText) => boolean = () => true): string[] {
    const { changedAt } = this.totals;
    this.pass(this.slot);
    const entries = this.setting.retry?.chosen === "finished" ? [] : this.earlier.inSlot(this.slot);
    return entries.flatMap((entry) =>
      typeof entry.result === "string" && !isOutdated(entry, changedAt) && stands(entry.result) ? entry.hash : [],
    );
  }

  /** The step may have changed files just now, so the scripts after it run too. */
  wrote(): void {
    this.ran();
    if (this.rules.tracksWrites) Object.assign(this.totals, { wrote: true, changedAt: Date.now() });
  }

  /** Does `work`, such as asking a person, unless an earlier attempt has its result. */
  async remember<Result extends Json>(hash: string, work: () => Promise<Result>, part?: string): Promise<Result> {
    const mark = { slot: part ? `${this.slot}/${part}` : this.slot, hash };
    const match = this.earlier.take(mark);
    if (match?.same && match.entry.result !== undefined) return match.entry.result as Result;
    const result = await work();
    this.ran();
    await shortActivity("curfewRecord", { mark, result }, "save the step's result");
    return result;
  }

  get rules(): Rules {
    return rulesOf(this.setting.lineage.rules);
  }

  /** The step has a new result, so a later step's old one stands only if its input is the same. */
  private ran(): void {
    if (this.setting.retry?.failed) this.setting.retry.failed = "items";
  }

  /** What earlier attempts wrote in this slot is in the files, whichever result the run goes on with. */
  private pass(slot: string): void {
    for (const { wroteAt } of this.rules.tracksWrites ? this.earlier.inSlot(slot) : [])
      if (wroteAt) this.totals.changedAt = Math.max(wroteAt, this.totals.changedAt ?? 0);
  }

  private count({ usage, wrote, items, flawed = false }: Omit<Done, "output">): void {
    if (wrote) this.wrote();
    if (totalTokens(usage) > 0) this.ran();
    this.totals.usage = addUsage(this.totals.usage, usage);
    this.totals.items = addItems(this.totals.items, items);
    this.totals.flawed ||= flawed;
  }
}

/** What a node gave, and with `to` where it sends the run; or the result that it ends the run with. */
export type StepOutcome = { output: Value; to?: string } | { result: () => Promise<Dict> };
