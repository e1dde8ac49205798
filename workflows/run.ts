import type { RawValue } from "@temporalio/common";
import { CancellationScope, workflowInfo } from "@temporalio/workflow";
import { asRunInput, fanOutProblem } from "../src/core/group/fan-out.js";
import { isObject } from "../src/core/json.js";
import { hasItems } from "../src/core/nodes.js";
import type { Done, Failure, Node, RunState, StoredRunInput, SubworkflowInput } from "../src/core/stored/index.js";
import { END } from "../src/core/stored/index.js";
import { oneLine } from "../src/core/text.js";
import { spendsBudget } from "../src/core/usage.js";
import { type Dict, dumpJson, evaluateWhen, type Value } from "../src/template/index.js";
import { fail, failureIn, raise } from "./common/failures.js";
import { historyIsLong, Lifecycle, rawJson } from "./common/lifecycle.js";
import { notice, postEnd } from "./common/notices.js";
import { evaluate, pace, resultOf, tooLarge } from "./common/templates.js";
import { setMemos } from "./common/visibility.js";
import { trim } from "./run/context.js";
import { FileRun } from "./run/run.js";
import { beginRun, beginSubworkflow, enterChild } from "./run/state.js";
import { type StepOutcome, untypedIn } from "./run/visit.js";
import { runNode } from "./steps/index.js";

const EVENTS_PER_RUN = 2000;
/** What a node costs besides its templates. */
const STEPS_PER_NODE = 1000;

/** Where a run goes after a node: to another, or to its end with this result. */
type Next = { to: string } | { result: () => Promise<Dict> };

export function runFile(input: StoredRunInput): Promise<RawValue> {
  return live(async (life) => {
    const carried = workflowInfo().continuedFromExecutionRunId ? input?.curfew?.state : undefined;
    if (carried) life.adopt(carried.setting.lineage);
    const state = carried ?? (await beginRun(input, life));
    const next = (later: RunState): StoredRunInput => ({ ...input, curfew: { ...input.curfew, state: later } });
    return rawJson(dumpJson(await follow(state, life, next), { strict: true }));
  });
}

/** After a resume or a continue-as-new, the input is a run's already. */
export async function runFanOut(input: unknown): Promise<RawValue> {
  const problem = !(isObject(input) && input.curfew) && fanOutProblem(input);
  if (problem) throw fail("ValidationError", problem);
  return runFile(asRunInput(input) as StoredRunInput);
}

export function runSubworkflow(input: SubworkflowInput, more: string[]): Promise<Done> {
  return live(async (life) => {
    enterChild(life, input.state?.setting ?? input.setting);
    const state = input.state ?? (await beginSubworkflow(input, more));
    const output = await follow(state, life, (later) => ({ state: later }));
    const { usage, flawed, wrote, items } = state;
    return { output: dumpJson(output), usage, flawed, wrote, items };
  });
}

function live<Result>(work: (life: Lifecycle) => Promise<Result>): Promise<Result> {
  const life = new Lifecycle("parent");
  const explain = (error: unknown) => Promise.reject(tooLarge("the run's inputs, context or result", error));
  return life.run(() => work(life).catch(explain));
}

/** Follows the routes from node to node, and gives the file's output. */
async function follow(state: RunState, life: Lifecycle, nextInput: (state: RunState) => object): Promise<Dict> {
  const run = new FileRun(state, life);
  const end = async (ending: string): Promise<void> => {
    await run.closeBudget();
    run.show(ending);
    setMemos({ curfewSummary: { usage: state.usage, flawed: state.flawed, items: state.items } });
  };
  const tellEnd = (failure?: Failure) => state.setting.depth === 0 && postEnd(state, run.cost, failure);
  life.onFailure = async (failure) => {
    await end(failure.message);
    // The counters and last words of a session within are no part of the run's own failure.
    const { type, message, reason, budget, output, outageUntil, halts } = run.withTotal(failure);
    await tellEnd({ ...failure, message });
    const own = { type, message, reason, budget, usage: state.usage };
    const forCaller = state.setting.depth > 0 && { outageUntil, halts, wrote: state.wrote, items: state.items };
    return { ...own, ...forCaller, output: type === "WorkflowTerminated" || reason === "sample" ? output : undefined };
  };
  await run.open();
  for (;;) {
    await pace(STEPS_PER_NODE);
    const next = await run
      .admit()
      .then(() => step(run))
      .catch(async (error) => {
        const again = run.stateToRetry(error);
        if (!again) throw error;
        await notice(
          `The earlier passes of "${run.file.name}" lead to the same failure, so it goes again from "${again.next}".`,
        );
        await run.closeBudget();
        return life.continueAsNew(() => [nextInput({ ...again, spent: state.spent })]);
      });
    await run.checkSpending();
    if ("result" in next) {
      const output = await next.result();
      await end("Finished.");
      await tellEnd();
      return output;
    }
    state.next = next.to;
    if (!historyIsLong(EVENTS_PER_RUN)) continue;
    await run.closeBudget();
    await life.continueAsNew(() => [nextInput(run.snapshot())]);
  }
}

async function step(run: FileRun): Promise<Next> {
  const { file, context, state } = run;
  const node = file.nodes.find(({ name }) => name === state.next);
  if (!node) throw fail("ExecutionError", `There is no node named "${state.next}".`);
  run.show();
  trim(context, file.context.trim);
  const go = (to: string): Next =>
    to === END ? { result: () => resultOf(file.output, context.whole(), untypedIn(run.setting)) } : { to };
  let outcome: StepOutcome;
  try {
    outcome = await runNode(run, node);
  } catch (error) {
    if (CancellationScope.current().consideredCancelled) throw error;
    const failure = failureIn(tooLarge(`"${node.name}"`, error), run.setting.lineage);
    const terminated = node.type === "terminate" && failure.output !== undefined;
    run.stepFailed ||= node.type !== "terminate";
    const { inItem, sample, plan } = run.setting;
    const halts = (failure.halts && inItem) || (sample && hasItems(plan, node));
    if (node.onError === undefined || terminated || halts || spendsBudget(failure, run.setting.lineage))
      throw raise(located(node, failure));
    state.flawed = true;
    context.storeError(node.name, failure);
    return go(node.onError);
  }
  if ("result" in outcome) return outcome;
  context.store(node.name, outcome.output, node.type === "parallel" || node.type === "for_each");
  if (outcome.to !== undefined || node.routes.length === 0) return go(outcome.to ?? END);
  return route(run, node, outcome.output);
}

async function route({ file, context, setting }: FileRun, node: Node, output: Value): Promise<Next> {
  const whole = context.whole();
  const scope = new Map(whole).set("output", output);
  const untyped = untypedIn(setting)?.flatMap((name) => (name === node.name ? [name, "output"] : name));
  for (const { to, when, output: own } of node.routes) {
    const place = `the condition "${oneLine(when ?? "", 200)}" of "${node.name}"`;
    if (when !== undefined && !(await evaluate(place, () => evaluateWhen(when, scope)))) continue;
    if (to !== END) return { to };
    const result = async () => [await resultOf(file.output, whole, untyped), await resultOf(own, scope, untyped)];
    return { result: async () => new Map((await result()).flatMap((part) => [...part])) };
  }
  throw fail("ExecutionError", `No route of "${node.name}" matches. Add a last one with no "when".`);
}

/** A child does not know which step it is, so the run says. */
function located({ name }: Node, failure: Failure): Failure {
  if (failure.message.includes(`"${name}"`)) return failure;
  return { ...failure, message: `${failure.message} (in the step "${name}")` };
}
