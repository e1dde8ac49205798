import { RawValue } from "@temporalio/common";
import { CancellationScope, upsertMemo } from "@temporalio/workflow";
import { type Failure, failureOf } from "../src/core/failure.js";
import { END, type Node, type Pairs, type Template } from "../src/core/plan.js";
import type { Done } from "../src/core/run.js";
import { MEMO, type RunSummary } from "../src/core/status.js";
import { type Dict, dumpJson, evaluateWhen, outputValue, parseJson, type Value } from "../src/template/index.js";
import { fail, raise, spendsBudget } from "./common/failures.js";
import { historyIsLong, Lifecycle } from "./common/lifecycle.js";
import { evaluate, mapping } from "./common/templates.js";
import { Run } from "./run/run.js";
import { beginRun, beginSubworkflow, type RunState, type StoredRunInput, type SubworkflowInput } from "./run/state.js";
import { runNode } from "./steps/index.js";

const EVENTS_PER_RUN = 2000;

/** Where a run goes after a node: to another, or to its end with these templates as its result. */
type Next = { to: string } | { result: Pairs<Template>; scope: Dict };

/** The result is the file's output as JSON text of our own making, so that no key moves and no digit is lost. */
export function runFile(input: StoredRunInput): Promise<RawValue> {
  const life = new Lifecycle("parent");
  return life.run(async () => {
    const state = input?.curfew?.state ?? (await beginRun(input));
    const next = (later: RunState): StoredRunInput => ({ ...input, curfew: { ...input.curfew, state: later } });
    const data = new TextEncoder().encode(dumpJson(await follow(state, life, next), { strict: true }));
    return RawValue.fromPayload({ metadata: { encoding: new TextEncoder().encode("json/plain") }, data });
  });
}

export function runSubworkflow(input: SubworkflowInput): Promise<Done> {
  const life = new Lifecycle("parent");
  return life.run(async () => {
    const state = input.state ?? (await beginSubworkflow(input));
    const output = await follow(state, life, (later) => ({ state: later }));
    return { output: dumpJson(output), usage: state.usage, flawed: state.flawed };
  });
}

/** Follows the routes from node to node, and gives the file's output. */
async function follow(state: RunState, life: Lifecycle, nextInput: (state: RunState) => object): Promise<Dict> {
  const run = new Run(state, life);
  const end = async (ending: string): Promise<void> => {
    await run.closeBudget();
    run.show(ending);
    upsertMemo({ [MEMO.summary]: { usage: state.usage, flawed: state.flawed } satisfies RunSummary });
  };
  life.onFailure = async (failure) => {
    await end(failure.message);
    // The counters and last words of a session within are no part of the run's own failure.
    const { type, message, reason, budget, output } = failure;
    return {
      type,
      message,
      reason,
      budget,
      output: type === "WorkflowTerminated" ? output : undefined,
      usage: state.usage,
    };
  };
  await run.openBudget();
  for (;;) {
    await run.admit();
    const next = await step(run);
    await run.checkSpending();
    if ("result" in next) {
      const output = await mapping(next.result, next.scope, "the output", outputValue);
      await end("Finished.");
      return output;
    }
    state.next = next.to;
    if (!historyIsLong(EVENTS_PER_RUN)) continue;
    await run.closeBudget();
    await life.continueAsNew(() => nextInput(run.snapshot()));
  }
}

async function step(run: Run): Promise<Next> {
  const { file, context, state } = run;
  const node = file.nodes.find(({ name }) => name === state.next);
  if (!node) throw fail("ExecutionError", `There is no node named "${state.next}".`);
  run.show();
  context.trim();
  const go = (to: string): Next => (to === END ? { result: file.output, scope: context.whole() } : { to });
  let outcome: Awaited<ReturnType<typeof runNode>>;
  try {
    outcome = await runNode(run, node);
  } catch (error) {
    const failure = failureOf(error);
    const final = CancellationScope.current().consideredCancelled || spendsBudget(failure, run.setting.lineage);
    if (final || node.onError === undefined || failure.type === "WorkflowTerminated")
      throw located(node, failure, error);
    state.flawed = true;
    context.storeError(
      node.name,
      errorValue(failure),
      failure.output === undefined ? undefined : parseJson(failure.output),
    );
    return go(node.onError);
  }
  if ("result" in outcome) return { result: outcome.result, scope: context.whole() };
  context.store(node.name, outcome.output, node.type === "parallel" || node.type === "for_each");
  return outcome.to === undefined ? route(run, node, outcome.output) : go(outcome.to);
}

async function route({ file, context }: Run, node: Node, output: Value): Promise<Next> {
  const whole = context.whole();
  const scope = new Map(whole).set("output", output);
  if (node.routes.length === 0) return { result: file.output, scope: whole };
  for (const { to, when, output: own } of node.routes) {
    const place = `the condition "${when}" of "${node.name}"`;
    if (when !== undefined && !(await evaluate(place, () => evaluateWhen(when, scope)))) continue;
    if (to !== END) return { to };
    return own.length === 0 ? { result: file.output, scope: whole } : { result: [...file.output, ...own], scope };
  }
  throw fail("ExecutionError", `No route of "${node.name}" matches. Add a last one with no "when".`);
}

function errorValue({ type, message, reason }: Failure): Dict {
  return new Map([
    ["exception_type", type],
    ["message", message],
    ["reason", reason],
  ]);
}

/** A session does not know which step it is, so the run says. */
function located(node: Node, failure: Failure, error: unknown): unknown {
  if (CancellationScope.current().consideredCancelled || (node.type !== "agent" && node.type !== "workflow"))
    return error;
  const named = failure.message.includes(`"${node.name}"`);
  return named ? error : raise({ ...failure, message: `${failure.message} (in the step "${node.name}")` });
}
