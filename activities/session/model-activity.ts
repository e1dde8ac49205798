import { isDeepStrictEqual } from "node:util";
import { CurfewError } from "../../src/core/errors.js";
import type { Entry, ModelCall, ModelOutcome, PassedOn, Reply, Setup, Usage } from "../../src/core/stored/index.js";
import { clip, didYouMean, oneLine } from "../../src/core/text.js";
import { FINAL_RESULT } from "../../src/core/transcript.js";
import { totalTokens } from "../../src/core/usage.js";
import { schemaProblem } from "../../src/schema/index.js";
import type { RunnableTool } from "../../src/tools/types.js";
import { newEntry } from "../common/entries.js";
import { callerRun } from "../common/lifetimes.js";
import { MASK, type Secrets } from "../common/secrets.js";
import { answerTool, judge, maySayNothing } from "../model/answers.js";
import type { ModelFault } from "../model/faults.js";
import { SHORT_WAIT_MS } from "../model/pace.js";
import { systemOf } from "../model/system.js";
import type { Model, ModelReply } from "../model/types.js";
import { tokensSent } from "../model/usage.js";
import { requirePrice } from "../worker/budgets.js";
import { DELEGATE, type Toolbox } from "../worker/registry.js";
import type { Resources } from "../worker/resources.js";
import { confirmTask } from "../worker/task.js";
import { compact, rangeToCompact } from "./compaction.js";
import { currentEntries, messagesOf, setupOf } from "./conversation.js";
import { askInOrder } from "./fallbacks.js";
import { counted } from "./metrics.js";
import { withOwnProvider } from "./older-plans.js";
import { newCeilings, requireAllowed } from "./policy.js";
import { passOn } from "./rollout.js";
import { missingServer, notesOn } from "./servers.js";
import { askAgents } from "./stand-ins.js";

const PROBE = "Reply with OK.";

/** One attempt at the next reply. */
interface Turn {
  call: ModelCall;
  session: string;
  setup: Setup;
  entries: Entry[];
  /** What the model reads. */
  system?: string;
  current: Entry[];
  model: Model;
  tools: ReadonlyMap<string, RunnableTool>;
  signal: AbortSignal;
}

export async function callModel(
  resources: Resources,
  call: ModelCall,
  signal: AbortSignal,
): Promise<ModelOutcome | PassedOn> {
  const { registry, transcripts, policy, secrets } = resources;
  const caller = callerRun();
  const stored = await transcripts.get(call.transcript, call.entries ?? [], caller);
  if (!Array.isArray(stored)) {
    const message = `The workflow counts a message ${stored.missing} in its transcript, and the history has none.`;
    return { kind: "wait", ms: SHORT_WAIT_MS, mismatch: { ...call.transcript, message } };
  }
  const entries = stored.map((entry) => withoutSecrets(entry, secrets));
  const setup = await withOwnProvider(resources, setupOf(entries), caller);
  const ceilings = newCeilings(policy, call, setup);
  if (ceilings) return { kind: "ceilings", ceilings };
  const integrations = registry.of(setup.file);
  const agent = integrations.agent(setup);
  const need = { fresh: true, first: call.first, deadline: call.deadline };
  if (agent) {
    if (policy.guards?.length)
      throw new CurfewError("A coding agent makes calls without asking, so this worker's guards cannot hold for it.");
    // The agent connects to the servers by itself, and would go on in silence without one that fails.
    const missing =
      call.first && missingServer(await integrations.tools(await integrations.workplace(setup), "all", need), call);
    if (missing) return secrets.hide(missing);
    await confirmTask(resources.client(), signal);
    return askAgents(resources, { agent, integrations, call, setup, entries, signal });
  }
  const fallbacks = (setup.fallbacks ?? []).map((name) => integrations.fallback(setup.provider, name));
  const [named, toolbox] = await Promise.all([
    Promise.all([integrations.model(setup), ...fallbacks]),
    registry.toolbox(setup, setup.tools, need),
  ]);
  const models = [...new Set(named)];
  for (const { id } of models) requireAllowed(policy, id);
  const missing = missingServer(toolbox, call);
  if (missing) return secrets.hide(missing);
  const { tools } = toolbox;
  const lacking = lackingIn(setup, toolbox);
  const unknown = call.first ? lacking.filter((name) => !wasOffered(name, entries)) : [];
  if (!setup.file && lacking.some((name) => !call.lacking?.includes(name))) {
    const passed = await passOn(resources, call, signal, unknown.length > 0);
    if (passed) return passed;
  }
  if (call.first) await checkSetup(resources, setup, tools, unknown);
  for (const name of lacking) registry.warnOnce(`The tool "${clip(name, 100)}" is listed, but nothing offers it.`);
  if (call.priced) models.forEach(requirePrice);

  const system = systemOf(setup, secrets.hide(notesOn(toolbox)));
  const turn = { call, session: caller.id, setup, system, entries, current: currentEntries(entries), tools, signal };
  const ask = (model: Model) => attempt(resources, { ...turn, model: resources.tracer?.model(model) ?? model });
  const [asked, queue] = await Promise.all([
    askInOrder(models, { call, signal, ask, probe: (model) => probe(resources, { ...turn, model }) }),
    toolbox.servers.some(({ server }) => server.scope === "session") ? resources.ownQueue() : undefined,
  ]);
  const outcome = { ...asked, queue, lacking: lacking.length > 0 && !setup.file ? lacking : undefined };
  if ("entry" in outcome) transcripts.put(call.transcript.key, outcome.entry);
  if (outcome.kind === "reply" && outcome.answer) transcripts.drop(call.transcript.key);
  if (!call.first) return outcome;
  const hostBound = [...tools.values()].some((tool) => tool.hostBound);
  const worker = { ...(await resources.facts()), hostBound, priced: models.every(({ priced }) => priced) };
  return { ...outcome, worker };
}

/** A prompt comes from a workflow, which knows no secret, and so cannot have masked one. */
function withoutSecrets(entry: Entry, secrets: Secrets): Entry {
  const [key, text] = entry.role === "setup" ? ["system", entry.system] : ["text", entry.role === "user" && entry.text];
  const hidden = secrets.hideWhole(text);
  return hidden === text ? entry : { ...entry, [key]: hidden };
}

/** The tools that the session names and nothing offers. The tools of an optional server that is away do not count. */
function lackingIn({ tools: named, depth }: Setup, { tools, servers }: Toolbox): string[] {
  const excused = (tool: string) =>
    (tool === DELEGATE.name && depth) || servers.some(({ name, away }) => away && tool.startsWith(`${name}__`));
  return named === "all" ? [] : named.filter((each) => !tools.has(each) && !excused(each));
}

/** Whether an earlier session of this conversation replied with that tool on offer, so that its name is no typo. */
function wasOffered(name: string, entries: Entry[]): boolean {
  const earlier = entries.slice(0, entries.findLastIndex(({ role }) => role === "assistant") + 1);
  return earlier.some((entry) => entry.role === "setup" && (entry.tools === "all" || entry.tools.includes(name)));
}

/** A name that no tool has is an error from a client. From a file it is a warning, as the format has it. */
async function checkSetup(
  { registry }: Resources,
  setup: Setup,
  tools: ReadonlyMap<string, RunnableTool>,
  [name]: string[],
): Promise<void> {
  await registry.checkConfinement(setup, setup.tools);
  if (setup.check !== undefined) await registry.check(setup.check, setup);
  const problem = setup.output && schemaProblem(setup.output);
  if (problem) throw new CurfewError(`The "output" is not a usable JSON Schema: ${problem}`);
  if (setup.output && tools.has(FINAL_RESULT))
    throw new CurfewError(`"${FINAL_RESULT}" names the answer, and cannot name a tool.`);
  if (name === undefined || setup.file) return;
  const hint = await registry.toolbox(setup, "all").then(
    ({ tools: all }) => didYouMean(name, all.keys()) || ` It has ${clip([...all.keys()].join(", "), 1000) || "none"}.`,
    () => "",
  );
  throw new CurfewError(`The worker has no tool "${clip(name, 100)}".${hint}`);
}

function attempt(resources: Resources, turn: Turn): Promise<ModelOutcome | ModelFault> {
  const { call, model, current, signal, session, system, tools } = turn;
  const inputTokens = () => tokensSent({ system, tools: [...tools.values()], messages: messagesOf(current) });
  const paid = { budgets: call.budgets, session, model, inputTokens, signal };
  return resources.budgets.spend(paid, async () => counted(resources, model.id, await request(resources, turn)));
}

/** Asks for next to nothing, only to learn whether the provider serves at all. Gives what that cost if it does. */
async function probe(resources: Resources, { call, model, session, signal }: Turn): Promise<Usage | undefined> {
  const paid = { budgets: call.budgets, session, model, inputTokens: () => PROBE.length, signal };
  const ask = () => model.call({ messages: [{ role: "user", by: "curfew", text: PROBE }], tools: [], signal });
  return (await resources.budgets.spend(paid, async () => counted(resources, model.id, await ask()))).usage;
}

async function request(resources: Resources, turn: Turn): Promise<ModelOutcome | ModelFault> {
  const { call, model, current, entries, signal } = turn;
  await confirmTask(resources.client(), signal);

  const { overflows = 0, transcript } = call;
  // A first request is never compacted, and need not wait for the table of windows to load.
  const window = call.compacted || current.length === 1 ? undefined : model.contextWindow;
  const range = rangeToCompact(current, { count: transcript.count, overflows, window });
  if (range) {
    const made = resources.secrets.hide(await compact(model, range, entries, signal));
    if ("fault" in made) return made;
    return { kind: "compacted", entry: newEntry(transcript.count, made.compaction), usage: made.usage };
  }
  if (overflows === 0) return ask(resources, turn);
  const message = `The prompt does not fit the context window of ${model.id}, and there is nothing more to compact. Shorten it, or use a model with a larger window.`;
  return { kind: "fault", fault: "too_long", message };
}

async function ask({ streams, secrets }: Resources, turn: Turn): Promise<ModelOutcome | ModelFault> {
  const { call, session, setup, model, tools, signal } = turn;
  const stream = streams.begin(session, call.progress.counters.iterations, call.stream);
  const messages = messagesOf(turn.current);
  const written = await model.call({
    conversation: call.transcript.key,
    system: turn.system,
    messages,
    tools: [...tools.values(), ...(setup.output ? [answerTool(setup.output)] : [])],
    effort: setup.effort,
    cutsRunaway: call.cutsRunaway,
    signal,
    onText: secrets.filter(stream.write),
  });
  const reply = secrets.hideWhole(written);
  if (reply.kind === "failed") return reply;
  stream.end(reply.message.text);
  const { usage } = reply;
  if (reply.finish === "filtered") return { kind: "fault", fault: "fatal", message: refusal(model, reply), usage };
  const { calls, answer, fault } = judge(reply, tools, setup.output, maySayNothing(messages, call.last));
  if (
    calls.some(({ args }) => args.includes(MASK)) &&
    secrets.all.length > 0 &&
    (!isDeepStrictEqual(reply, written) || turn.entries.some(holdsMask))
  )
    for (const call of calls) if (call.args.includes(MASK)) call.masked = true;
  const entry = newEntry<Reply>(call.transcript.count, { ...reply.message, calls, tokens: totalTokens(usage) });
  return { kind: "reply", entry, usage, answer, fault };
}

/** A prompt may hold a script's masked output. Elsewhere the same letters are ordinary text, as in `cache[secret]`. */
function holdsMask(entry: Entry): boolean {
  if (entry.role === "assistant") return entry.calls.some(({ masked }) => masked);
  if (entry.role === "tool" && !entry.delegated) return entry.masked === true;
  const text = entry.role === "setup" ? entry.system : entry.role !== "compaction" && entry.text;
  return /(?<![\w\])])\[secret]/.test(text || "");
}

function refusal({ id }: Model, { reason = "content filter", message: { text } }: ModelReply): string {
  const words = text.trim() && ` It said: ${oneLine(text, 600)}`;
  return `${id} refused to reply, or the provider's content filter withheld the reply (${oneLine(reason, 600)}).${words}`;
}
