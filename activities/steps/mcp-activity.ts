import { setTimeout as sleep } from "node:timers/promises";
import { MCP_APPROVAL_ADVICE } from "../../src/core/approvals.js";
import { fieldsIn, type JsonObject, parseWithDigits } from "../../src/core/json.js";
import type { ScriptOutcome, ScriptRun } from "../../src/core/stored/index.js";
import { clip, didYouMean } from "../../src/core/text.js";
import { checkSchema } from "../../src/schema/index.js";
import { expand, schemasAt } from "../../src/schema/unquote.js";
import type { HeldToolCall } from "../../src/settings/served.js";
import { INTEGER_MARK, unmarkIntegers } from "../../src/system/long-integers.js";
import { LONGEST_TIMER_MS } from "../../src/system/wait.js";
import { dumpJson, parseJson } from "../../src/template/json.js";
import { type Dict, isDict, type Value } from "../../src/template/values.js";
import type { McpResult } from "../../src/tools/types.js";
import { waitFor } from "../tools/mcp/backoff.js";
import type { LoadedCall } from "../worker/held.js";
import type { Integrations } from "../worker/integrations.js";
import type { Resources } from "../worker/resources.js";
import { confirmTask } from "../worker/task.js";
import { findStep, hashOfStep, rendering, stepFailure } from "./held-step.js";

/** With no `timeout`, a server that asks for a longer wait than this fails the step. */
const PATIENCE_MS = 30 * 60_000;

/** Renders the worker's own copy of the call and makes it, unless an earlier attempt of the run has finished it. */
export async function runMcpStep(resources: Resources, run: ScriptRun, signal: AbortSignal): Promise<ScriptOutcome> {
  const { registry, secrets } = resources;
  const { home, held: call, call: script, render } = await findStep(resources, "toolCalls", run.file, run.script);
  const texts = rendering(call, () => new Map([...call.templates].map(([source, each]) => [source, render(each)])));
  const hash = hashOfStep(resources, [call.tool, call.arguments, [...texts.values()], call.output]);
  if (run.known.includes(hash)) return { kind: "unchanged", hash };
  if (registry.approval(call.tool, run.file).listed)
    throw stepFailure(call, `was not run, since needs_approval covers ${call.tool}. ${MCP_APPROVAL_ADVICE}`);

  await confirmTask(resources.client(), signal);
  const { timeoutSeconds: seconds } = call;
  const timer = seconds === undefined ? [] : [AbortSignal.timeout(Math.min(seconds * 1000, LONGEST_TIMER_MS))];
  const calling = callTool(home, { ...run, script }, call, texts, AbortSignal.any([signal, ...timer]));
  const { answer, text } = await calling.catch((error) => {
    throw timer[0]?.aborted ? stepFailure(call, `timed out, and its outcome is unknown (timeout: ${seconds}).`) : error;
  });
  const words = clip(secrets.hide(text), 2000).toWellFormed();
  if (answer.isError && run.mustSucceed) {
    const advice = "To go on after such an error, read its is_error, or set allow_failure: true.";
    throw stepFailure(call, `got an error from ${call.tool}: ${words}\n${advice}`);
  }
  const { content = [], structuredContent: structured = null, isError: is_error = false } = secrets.hide(answer);
  const output = unmarkIntegers(JSON.stringify({ ...fieldsIn(structured), content, structured, is_error }));
  const problems = call.output ? checkSchema(call.output, JSON.parse(output)) : [];
  if (problems.length > 0)
    throw stepFailure(call, `gave an output that does not fit its schema: ${problems.join("; ")}.`, "ValidationError");
  return { kind: "ran", hash, output, exit: answer.isError ? { code: 1, stderr: words } : undefined };
}

/** Waits for a server that is starting or busy, as a session would, and gives its answer. */
async function callTool(
  home: Integrations,
  { script, branch, once = "" }: ScriptRun & { script: LoadedCall },
  call: HeldToolCall,
  texts: ReadonlyMap<string, string>,
  signal: AbortSignal,
): Promise<{ answer: McpResult; text: string }> {
  const { outputValue, setValue, typedText } = await import("../../src/template/index.js");
  const scope = new Map([...(script.sharedValues ?? []), ...(parseJson(script.values) as Dict)]);
  const place = await home.workplace({ folder: call.folder ? { ...script, digest: call.folder } : undefined, branch });
  const deadline = Date.now() + (call.timeoutSeconds ? call.timeoutSeconds * 1000 : PATIENCE_MS);
  for (let waitedMs = 0; ; ) {
    const { tools, servers } = await home.tools(place, [call.tool], { deadline, fresh: true });
    const tool = tools.find(({ name }) => name === call.tool);
    if (!tool) {
      const { name = "", away } = servers.find((each) => each.away) ?? {};
      const names = servers.flatMap((server) => server.tools.map((each) => each.name.slice(server.name.length + 2)));
      const hint =
        didYouMean(call.tool.replace(/^.*?__/, ""), names) || ` It has ${clip(names.join(", "), 1000) || "none"}.`;
      if (!away) throw stepFailure(call, `names no tool of its server.${hint}`);
      const wait = waitFor(name, away, { deadline });
      if (!wait) throw stepFailure(call, `could not start the MCP server "${name}": ${away.why}`);
      await sleep(wait.ms, undefined, { signal });
      continue;
    }
    const args = filled(parseJson(call.arguments), tool.schema, (source, types) => {
      const text = texts.get(source) ?? source;
      if (types.length > 0) return types.includes("string") ? text : setValue(text, "auto");
      // Where the tool names no type, a text that was written or declared as one stays one.
      return text === source
        ? text
        : (typedText(call.templates.get(source) ?? "", scope, text, []) ?? outputValue(text));
    });
    let answer: McpResult | undefined;
    const onAnswer = (result: McpResult) => {
      answer = result;
    };
    const marked = parseWithDigits(dumpJson(args, { strict: true }), INTEGER_MARK) as JsonObject;
    const terms = { signal, context: {}, idempotencyKey: once, deadline, waitedMs, onAnswer };
    const { wait, text } = await tool.run(marked, terms);
    if (answer) return { answer, text };
    if (!wait) throw stepFailure(call, `failed. ${text}`);
    waitedMs += await sleep(wait.ms, wait.ms, { signal });
  }
}

/** `given`, with each text replaced by what `convert` makes of it and of the types that the schema `root` allows there. */
function filled(given: Value, root: JsonObject, convert: (text: string, types: unknown[]) => Value): Value {
  const fill = (value: Value, schemas: unknown[]): Value => {
    const all = expand(schemas, root);
    const [types, items] = [all.flatMap(({ type }) => type ?? []), all.map((each) => each.items)];
    if (typeof value === "string") return convert(value, types);
    if (Array.isArray(value)) return value.map((item) => fill(item, items));
    return isDict(value) ? new Map([...value].map(([key, item]) => [key, fill(item, schemasAt(key, all))])) : value;
  };
  return fill(given, [root]);
}
