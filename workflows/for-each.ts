import { CancellationScope, condition, setCurrentDetails, sleep } from "@temporalio/workflow";
import { failureOf } from "../src/core/failure.js";
import * as results from "../src/core/group/results.js";
import { Schedule } from "../src/core/group/schedule.js";
import type { Json } from "../src/core/json.js";
import { type Rules, rulesOf } from "../src/core/rules/index.js";
import type { Done, GroupInput, GroupState, ItemTally, JournalEntry, ReusedItems } from "../src/core/stored/index.js";
import { dollars, NO_USAGE } from "../src/core/usage.js";
import { awaitChild } from "./common/children.js";
import { shortActivity } from "./common/dispatch.js";
import { budgetSpent, failureIn, raise } from "./common/failures.js";
import { childId } from "./common/ids.js";
import { historyIsLong, Lifecycle } from "./common/lifecycle.js";
import { changeSetting, onLimitsChange } from "./common/limits.js";
import { notice } from "./common/notices.js";
import { setMemos, table } from "./common/visibility.js";
import { Orders } from "./group/orders.js";
import { PlanItems } from "./group/plan-items.js";
import { asReused, INLINE_BYTES, inputOf, type Job, knownResult, startJob } from "./run/children.js";
import { type EarlierAttempt, EarlierWork, loadJournal } from "./run/journal.js";
import { enterChild } from "./run/state.js";

const EVENTS_PER_RUN = 8000;
/** A group of this many items fits in one history, however large they are. */
const SMALL_GROUP = 100;
/** The starts of one workflow task share one message to the server, which takes 4 MB. */
const STARTING_BYTES = 1_500_000;
/** Items that end without a child take no turn of their own, so the task is ended after this many. */
const INSTANT_ITEMS = 2000;
/** An item that ended for one of these reasons met an error, or was cut short from outside. */
const NOT_STUCK: unknown[] = [null, "max_run_usd", "budget_usd", "cancelled"];

/** Runs a `for_each` or a parallel group: each item as a child workflow, as the schedule allows. */
export function runGroup(input: GroupInput, [items = input.items, ...outputs]: Apart): Promise<Done> {
  const life = new Lifecycle("parent");
  return life.run(async () => {
    enterChild(life, input.setting);
    life.place = () => `the group "${input.group.name}"`;
    const fresh = { next: 0, running: [], outputs: [], failures: [], usage: NO_USAGE, flawed: false };
    const state = input.state ?? { ...fresh, precedents: (await loadJournal(input.previous)).entries };
    [input.items, state.outputs] = [items, [state.outputs, ...outputs].flat()];
    return new GroupRun(input, new PlanItems(input), state, life).run();
  });
}

/** The list, and the outputs in pieces that the next continue-as-new has too. The payload store keeps one copy of each. */
type Apart = [items?: string, ...outputs: GroupState["outputs"][]];

function setApart({ items, ...input }: GroupInput, { outputs, ...state }: GroupState): [GroupInput, ...Apart] {
  const pieces: GroupState["outputs"][] = [];
  let size = Infinity;
  for (const output of outputs) {
    if (size < INLINE_BYTES) pieces.at(-1)?.push(output);
    else pieces.push([output]);
    size = output[1].length + (size < INLINE_BYTES ? size : 0);
  }
  return [{ ...input, state: { ...state, outputs: [] } }, items ?? "[]", ...pieces];
}

class GroupRun {
  private readonly schedule: Schedule;
  private earlier: EarlierWork;
  private readonly orders: Orders;
  /** The size of the inputs of the children that the server has not yet said it has started. */
  private startingBytes = 0;
  private instant = 0;
  /** The length of the outputs. */
  private gathered: number;

  constructor(
    private readonly input: GroupInput,
    private readonly items: PlanItems,
    private readonly state: GroupState,
    private readonly life: Lifecycle,
  ) {
    this.earlier = new EarlierWork(state.precedents);
    const wasStuck = (index: number): boolean => {
      const left = this.sorts && this.earlier.latest(items.slot(index))?.left;
      return Boolean(left && "failure" in left && !NOT_STUCK.includes(left.failure.reason));
    };
    this.schedule = new Schedule(items, state, () => life.ending, wasStuck);
    this.orders = new Orders(items, this.schedule);
    this.gathered = state.outputs.reduce((sum, [, output]) => sum + output.length, 0);
    onLimitsChange(
      () => input.setting,
      (change) => {
        for (const setting of [input.setting, items.setting]) changeSetting(setting, change);
      },
    );
    life.onFailure = async (failure) => {
      await condition(() => this.schedule.running === 0);
      return { ...failure, ...this.conclude() };
    };
  }

  async run(): Promise<Done> {
    const { input, items, state, schedule } = this;
    const warning = !input.state && items.check(this.earlier);
    if (warning) await notice(warning);
    if (this.sorts && !input.state) await CancellationScope.nonCancellable(() => this.takeFinished());
    const first = state.next;
    for (const index of state.running) this.rejoin(index);
    while (schedule.untaken > 0 && !schedule.closed) {
      await condition(() => schedule.hasRoom && this.startingBytes < STARTING_BYTES);
      const index = schedule.startable(Date.now());
      if (index === undefined) break;
      // Following the children that a run takes over has a cost in events too, which must leave room for new ones.
      const long = items.total > SMALL_GROUP && historyIsLong(EVENTS_PER_RUN + 10 * state.running.length);
      await (long && state.next > first ? this.continueAsNew() : this.start(index));
    }
    await condition(() => schedule.running === 0);
    this.life.throwIfEnding();
    const unstarted = items.total - state.outputs.length - state.failures.length;
    if (unstarted > 0 && schedule.isOverBudget) throw budgetSpent(`${unstarted} of "${items.name}" did not start`);
    const failure = results.verdictOn(items, schedule) ?? results.sampleEnd(items, schedule);
    if (failure) throw raise(failure);
    return { ...this.conclude(), flawed: state.flawed };
  }

  private get rules(): Rules {
    return rulesOf(this.input.setting.lineage.rules);
  }

  private get sorts(): boolean {
    return Boolean(this.rules.sortsItems && this.input.previous && this.items.type === "for_each");
  }

  private get tally(): ItemTally | undefined {
    const { input, items, rules } = this;
    if (items.type !== "for_each" || input.setting.inItem || !rules.countsItems) return undefined;
    const earlier = (index: number) => this.earlier.latest(items.slot(index));
    return results.tallyOf(items, this.state, input.previous && rules.notifiesOfItems ? earlier : undefined);
  }

  private async jobOf(index: number): Promise<Job> {
    if (++this.instant % INSTANT_ITEMS === 0) await sleep(1, { summary: "a pause between items" });
    const latest = this.input.setting.retry && this.ofItem(index, this.earlier.latest(this.items.slot(index)));
    return this.items.job(index, this.orders.settingOf(index, latest));
  }

  /** `entry`, if it is this run's and the item has not changed since. A person's choice can make no other stand. */
  private ofItem(index: number, entry?: JournalEntry): JournalEntry | undefined {
    return entry?.borrowed || (entry?.value && entry.value !== this.items.value(index)) ? undefined : entry;
  }

  /** How the item ends without running, if it does. */
  private endingOf(index: number, job: Job, match?: EarlierAttempt): JournalEntry["left"] {
    const result = knownResult(job, match, this.input.previous?.changedAt);
    const latest = match?.same ? match.entry : this.ofItem(index, match?.entry);
    return this.orders.endingOf(index, latest, match?.same === true) ?? (result ? { result } : undefined);
  }

  private reuse(index: number, result: Json): void {
    if (this.rules.tellsReaders) this.state.reused = (this.state.reused ?? 0) + 1;
    this.completed(index, asReused(result));
  }

  /** Ends each item that has its result already, so that no later stop loses one, and tells readers which they are. */
  private async takeFinished(): Promise<void> {
    const record: ReusedItems = { reused: [], borrowed: this.input.previous?.borrowed };
    for (let index = 0; index < this.items.total; index++) {
      // An item that cannot be rendered fails in its turn.
      const job = await this.jobOf(index).catch(() => undefined);
      const mark = { slot: this.items.slot(index), hash: job?.hash ?? "" };
      const match = this.earlier.find(mark, true);
      const ending = job && this.endingOf(index, job, match);
      if (!match || !ending || "failure" in ending) continue;
      this.earlier.take(mark, true);
      this.schedule.take(index);
      this.reuse(index, ending.result);
      record.reused.push([index, { ...mark, value: this.items.value(index), at: match.entry.at, ...ending }]);
    }
    if (record.borrowed) this.earlier = new EarlierWork([]);
    await shortActivity("curfewRecord", record, "note which items are reused");
  }

  /** Starts an item's child and returns, unless the item has its result already or cannot be rendered. */
  private async start(index: number): Promise<void> {
    const { items, schedule, state } = this;
    schedule.take(index);
    const job = await this.jobOf(index).catch((error) => this.failed(index, error));
    if (!job || schedule.closed) return;
    const match = this.earlier.take({ slot: items.slot(index), hash: job.hash }, true);
    const ending = this.endingOf(index, job, match);
    if (ending && "result" in ending) return this.reuse(index, ending.result);
    if (ending) {
      schedule.skip(index, ending.failure);
      return this.show();
    }

    const input = inputOf(job, match, this.input.previous?.changedAt);
    // A character takes up to 3 bytes.
    const bytes = Math.min(JSON.stringify(input).length * 3, INLINE_BYTES) + 1000;
    // An item that takes over from another keeps that slot, so that its new entry replaces the old.
    const mark = { slot: match?.same ? match.entry.slot : items.slot(index), value: items.value(index) };
    const place = { id: childId(items.path(index)), ...mark, node: items.name, item: items.key(index).slice(0, 200) };
    this.instant = 0;
    this.startingBytes += bytes;
    const started = startJob(items.setting, job, place, input, items.total > SMALL_GROUP).finally(() => {
      this.startingBytes -= bytes;
    });
    const work = started.then(({ done }) => done);
    this.track(index, work);
    if (!items.sample) return;
    const [sampled, since] = [state.sampled ?? { items: 0, ms: 0 }, Date.now()];
    state.sampled = Object.assign(sampled, { items: sampled.items + 1 });
    void Promise.allSettled([work]).then(() => (sampled.ms += Date.now() - since));
  }

  /** Follows a child that an earlier run of this workflow started, which Temporal no longer reports on. */
  private rejoin(index: number): void {
    // Released histories have the pauses that rendering the item once more may take.
    const render = () => CancellationScope.nonCancellable(() => this.items.job(index));
    const work = awaitChild(childId(this.items.path(index))).then((result) =>
      render().then(() => results.asDone(result)),
    );
    this.track(index, work);
  }

  private track(index: number, work: Promise<Done>): void {
    this.schedule.start(index);
    this.show();
    const fail = async (error: unknown): Promise<void> => {
      const saving = failureOf(error).type === "TerminatedError" && this.items.salvage(index);
      if (saving) await saving.catch(() => undefined);
      this.failed(index, error);
    };
    work.then((done) => this.completed(index, done), fail);
  }

  private completed(index: number, done: Done): void {
    this.gathered += done.output.length;
    if (this.gathered > results.MAX_GATHERED) {
      this.life.abort(raise(results.overfull(this.items)));
      this.schedule.end(index, done);
    } else this.schedule.complete(index, done);
    this.show();
  }

  private failed(index: number, error: unknown): undefined {
    const failure = failureIn(error, this.input.setting.lineage);
    if (this.schedule.fail(index, failure)) this.life.abort(raise(results.failedFast(this.items, index, failure)));
    this.show();
  }

  /** Publishes the totals, and gives what the group has gathered. */
  private conclude(): Done {
    const { outputs, failures, reused, usage, wrote } = this.state;
    setMemos({ curfewTotals: { completed: outputs.length, failed: failures.length, reused } });
    return { output: results.resultOf(this.items, this.state), usage, wrote, items: this.tally };
  }

  private show(): void {
    const { outputs, failures, usage } = this.state;
    const row = [this.items.total, this.schedule.running, outputs.length, failures.length, dollars(usage.cost_usd)];
    setCurrentDetails(table(["Items", "Running", "Completed", "Failed", "Cost"], [row]));
  }

  private async continueAsNew(): Promise<void> {
    const { schedule } = this;
    await condition(() => this.startingBytes === 0);
    if (schedule.closed) return;
    const state = (): GroupState => ({ ...schedule.snapshot(), precedents: this.earlier.remaining });
    const { input, rules } = this;
    await this.life.continueAsNew(() =>
      rules.sharesScopes ? setApart(input, state()) : [{ ...input, state: state() }],
    );
  }
}
