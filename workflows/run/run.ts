import { CancellationScope, defineQuery, setCurrentDetails, setHandler, sleep } from "@temporalio/workflow";
import { failureOf } from "../../src/core/failure.js";
import { overBudget } from "../../src/core/limits/budget.js";
import { YEAR_MS } from "../../src/core/limits/clock.js";
import { layerLimits } from "../../src/core/limits/settings.js";
import { type Rules, rulesOf } from "../../src/core/rules/index.js";
import { type RunStatus, TIMERS } from "../../src/core/status.js";
import type { Failure, FilePlan, LimitsChange, Node, RunState, Setting } from "../../src/core/stored/index.js";
import { plural } from "../../src/core/text.js";
import { addUsd, dollars, isOverBudget, totalTokens } from "../../src/core/usage.js";
import { type Dict, dumpJson, parseJson } from "../../src/template/index.js";
import { budgetId, openBudget } from "../budget.js";
import { Asker } from "../common/asker.js";
import { budgetSpent, fail } from "../common/failures.js";
import { idPart } from "../common/ids.js";
import type { Lifecycle } from "../common/lifecycle.js";
import { changeSetting, onLimitsChange } from "../common/limits.js";
import { notice } from "../common/notices.js";
import { code, quote, quoteQuestion, setMemos, table } from "../common/visibility.js";
import { TemplateContext } from "./context.js";
import { EarlierWork } from "./journal.js";
import { fileOf, Visit } from "./visit.js";

/** The most iterations that one answer adds. */
const MAX_GRANT = 10_000;

/** One Temporal run of a file's run: its state, and its limits. */
export class FileRun {
  readonly file: FilePlan;
  readonly context: TemplateContext;
  readonly asker: Asker;
  /** With this run's own budget, while that is open. */
  setting: Setting;
  private readonly earlier: EarlierWork;
  private readonly visits: Map<string, number>;
  /** A step has really run and failed, in this attempt. */
  stepFailed = false;
  /** Gives the means to close the budget. */
  private ownBudget?: ReturnType<typeof openBudget>;
  private ending = false;
  private readonly resumed: boolean;

  constructor(
    readonly state: RunState,
    life: Lifecycle,
  ) {
    this.setting = state.setting;
    this.file = fileOf(state.setting);
    const [inputs, nodes] = [parseJson(state.inputs) as Dict, parseJson(state.nodes) as Dict];
    this.context = new TemplateContext(this.file, inputs, nodes, state.history);
    this.earlier = new EarlierWork(state.precedents);
    this.visits = new Map(state.visits);
    this.resumed = state.precedents.length > 0;
    this.asker = new Asker(state, state.setting.lineage, () => this.show());
    life.place = () => `the step "${state.next}"`;
    setHandler(defineQuery("status"), () => this.status, { description: "The node in progress, and the limits." });
    const { deadline, file } = this;
    if (deadline === undefined) return;
    const message = `The run ran out of time (timeout_seconds: ${file.timeoutSeconds}). Raise workflow.limits.timeout_seconds.`;
    sleep(Math.max(1, deadline - Date.now()), { summary: TIMERS.run }).then(
      () => life.abort(fail("TimeoutError", message, { reason: "timeout_seconds" })),
      () => undefined,
    );
  }

  get rules(): Rules {
    return rulesOf(this.setting.lineage.rules);
  }

  private get deadline(): number | undefined {
    const { timeoutSeconds } = this.file;
    return timeoutSeconds && this.state.startedAt + Math.min(timeoutSeconds * 1000, 100 * YEAR_MS);
  }

  /** The cost of the nodes that have ended, in every attempt. */
  get cost(): number {
    return addUsd(this.state.spentBefore, this.state.usage.cost_usd);
  }

  private get status(): RunStatus {
    const { next, history, allowed, maxRunUsd = null, usage } = this.state;
    const { deadline, file } = this;
    return {
      kind: "run",
      workflow: file.name,
      node: next,
      counters: { iterations: history.length },
      limits: { max_iterations: allowed, timeout_seconds: file.timeoutSeconds ?? null, max_run_usd: maxRunUsd },
      deadline: deadline === undefined ? null : new Date(deadline).toISOString(),
      questions: this.asker.open,
      usage,
    };
  }

  show(ending?: string): void {
    const { next, history, allowed, maxRunUsd, usage } = this.state;
    const rows = [
      ["Nodes run", history.length, allowed],
      ["Tokens", totalTokens(usage), "none"],
      ["Cost", dollars(this.cost), maxRunUsd === undefined ? "none" : dollars(maxRunUsd)],
    ];
    const now = ending ? quote("Ended", ending, 1000) : `**Now:** ${code(next)}`;
    setCurrentDetails(
      [now, ...this.asker.open.map(quoteQuestion), table(["Counter", "Now", "Limit"], rows)].join("\n\n"),
    );
  }

  visit({ name }: Node): Visit {
    const pass = this.state.history.filter((each) => each === name).length + 1;
    const { budgetAbove = Infinity, usage } = this.state;
    const { usd = Infinity } = (this.file.budget?.enforce && this.file.budget) || {};
    const left = Math.min(budgetAbove - (usage.cost_usd ?? 0), usd - this.cost);
    if (left < Infinity && this.rules.handsDownBudgets) this.setting.budgetLeft = left;
    const { origin, basis, depth } = this.setting;
    if (origin !== undefined && (basis || this.state.changedAt))
      this.setting.basis = [...Array.from({ length: depth }, (_, at) => basis?.[at] ?? ""), `${name}#${pass}`];
    return new Visit(this.setting, name, `${name}#${pass}`, this.earlier, this.state, () => {
      const visit = (this.visits.get(name) ?? 0) + 1;
      this.visits.set(name, visit);
      return { path: `${idPart(name)}${visit > 1 ? `~${visit}` : ""}`, visit };
    });
  }

  /** Throws unless another node may start. A person at the terminal is offered more. */
  async admit(): Promise<void> {
    const { state, setting } = this;
    const reached = `The run has used its ${plural(state.allowed, "iteration")} before "${state.next}" (max_iterations: ${state.allowed}).`;
    if (state.history.length >= state.allowed && setting.interactive && !setting.skipGates) {
      const text = `${reached} How many more may it have? 0 ends it.`;
      const { value } = await this.asker.ask({ kind: "iterations", text, choices: [], free_text: true });
      if (/^\d+$/.test(value.trim())) state.allowed += Math.min(Number(value), MAX_GRANT);
    }
    if (state.history.length < state.allowed) return;
    const advice = "Raise workflow.limits.max_iterations, or look for a loop in the routes.";
    throw fail("MaxIterationsError", `${reached} ${advice}`, { reason: "max_iterations" });
  }

  async checkSpending(): Promise<void> {
    const { state, file } = this;
    if (isOverBudget(state.usage, state.budgetAbove)) throw budgetSpent(`"${file.name}" was not finished`);
    if (!file.budget || this.cost <= file.budget.usd || state.warnedOfBudget) return;
    const message = `The run has spent ${dollars(this.cost)}, which is over its budget (budget_usd: ${file.budget.usd}).`;
    if (file.budget.enforce)
      throw fail("BudgetExceededError", `${message} Raise it, and resume.`, { reason: "budget_usd" });
    state.warnedOfBudget = true;
    await notice(message);
  }

  /** Opens the run's budget, if it has one, and takes changes of limits from then on. */
  async open(): Promise<void> {
    await this.openBudget();
    onLimitsChange(
      () => this.setting,
      (change) => this.changeLimits(change),
    );
  }

  private async openBudget(): Promise<void> {
    const { maxRunUsd: usd, spent, setting } = this.state;
    if (usd === undefined) return;
    const opened = this.rules.defersPayments ? Date.now() : undefined;
    this.ownBudget = openBudget(spent, opened, setting.lineage);
    const budgets = [...(setting.lineage.budgets ?? []), { id: budgetId(), usd, opened }];
    this.setting = { ...setting, lineage: { ...setting.lineage, budgets } };
    await this.ownBudget;
  }

  private async changeLimits(change: LimitsChange): Promise<void> {
    const { state } = this;
    const own = change.cap?.id === budgetId() ? change.cap : undefined;
    // The run's own budget is added to what it hands down each time that it is opened.
    if (own && this.setting === state.setting)
      this.setting = { ...state.setting, lineage: { ...state.setting.lineage } };
    changeSetting(state.setting, own ? { limits: change.limits } : change);
    changeSetting(this.setting, change);
    state.changedLimits = layerLimits(state.changedLimits, change.limits, own && { max_run_usd: own.usd });
    setMemos({ curfewLimits: state.changedLimits });
    if (!own) return;
    state.maxRunUsd = own.usd ?? undefined;
    if (this.ownBudget || this.ending) return;
    state.spent = Math.max(this.cost, Number(own.spent) || 0);
    await CancellationScope.nonCancellable(() => this.openBudget());
  }

  /** Call it last in each Temporal run. */
  async closeBudget(): Promise<void> {
    const opening = this.ownBudget;
    this.ownBudget = undefined;
    this.ending = true;
    const close = opening && (await opening.catch(() => undefined));
    if (!close) return;
    const { state } = this;
    state.spent = Math.max(await close(), this.rules.defersPayments ? this.cost : 0);
    // The budget has also counted replies that were paid for and then lost with their worker.
    if (this.rules.totalsSpending && state.spent > this.cost)
      state.usage = { ...state.usage, cost_usd: addUsd(state.spent, -state.spentBefore) };
  }

  /** If `failure` is that of this run's own budget, it gets the total, which the calls then in flight have added to. */
  withTotal(failure: Failure): Failure {
    const { maxRunUsd: usd } = this.state;
    const id = budgetId();
    if (usd === undefined || failure.budget !== id || !this.rules.totalsSpending) return failure;
    return overBudget({ id, usd }, this.cost);
  }

  /**
   * A resumed sub-workflow whose reused results only lead it to fail again has not been tried again. This is the state to
   * try it from: the start of its loop, or else its first step with a model, or else its last script.
   */
  stateToRetry(error: unknown): RunState | undefined {
    const { type, reason } = failureOf(error);
    const deadEnd = reason === "max_iterations" || ["SubworkflowTerminatedError", "ExecutionError"].includes(type);
    const replayed = this.resumed && this.visits.size === 0 && !this.stepFailed;
    if (!(deadEnd && replayed && this.setting.depth > 0 && this.rules.retriesDeadEnds)) return undefined;
    const { history } = this.state;
    const types = history.map((name) => this.file.nodes.find((node) => node.name === name)?.type ?? "");
    const from =
      [
        history.findIndex((name, at) => history.includes(name, at + 1)),
        types.findIndex((each) => ["agent", "workflow", "parallel", "for_each"].includes(each)),
        types.lastIndexOf("script"),
      ].find((at) => at >= 0) ?? 0;
    const kept = history.slice(0, from);
    const nodes = dumpJson(new Map([...this.context.nodes].filter(([name]) => kept.includes(String(name)))));
    return { ...this.snapshot(), nodes, history: kept, next: history[from] ?? this.file.entry, precedents: [] };
  }

  snapshot(): RunState {
    const { state, context, visits, earlier } = this;
    return { ...state, nodes: dumpJson(context.nodes), visits: [...visits], precedents: earlier.remaining };
  }
}
