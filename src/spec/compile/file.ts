// Compiles one workflow file, the root or a sub-workflow.

import { dirname } from "node:path";
import { agentsIn } from "../../core/nodes.js";
import type { FilePlan, Node } from "../../core/stored/index.js";
import { Flow } from "../check/flow.js";
import { checkReads } from "../check/reads.js";
import { checkSettings } from "../check/settings.js";
import { readServers } from "../read/mcp-file.js";
import { Cursor } from "../read/tree.js";
import { quote, suggest } from "../report.js";
import { parse } from "../schema/parse.js";
import { root, workflow } from "../schema/settings.js";
import { sessionLimits } from "./agent.js";
import { allowFailureWhereRead } from "./exit-codes.js";
import { compileForEach, compileParallel } from "./groups.js";
import { checkVariables, gatherSecrets } from "./held.js";
import { compileInputs, undeclaredReads } from "./inputs.js";
import { type FileScope, type Load, type LoadedFile, runtimeAt } from "./scope.js";
import { modelSource } from "./settings.js";
import { compileStep } from "./steps.js";
import { templates } from "./templates.js";

export type CompiledFile = NonNullable<ReturnType<typeof compileFile>>;

/** Undefined if the file is too broken to have a plan. */
export function compileFile(file: LoadedFile, load: Load) {
  const scope = openFile(file, load);
  if (!scope) return undefined;
  const { at, settings, origin } = scope;
  const { limits = {}, context = {}, runtime = {} } = settings;
  const nodes = compileNodes(scope);
  checkVariables(at, file === load.files[0], scope.models.at === at, load);
  const entry = entryPoint(scope);
  const flow = new Flow(nodes, entry);
  const output = templates(at.get("output"), { ...scope, where: {} });
  const routed = entry !== "" && nodes.length === scope.names.size && scope.misrouted.size === 0;
  checkReads(nodes, flow, routed, scope);
  if (routed && load.report.errors === 0) warnOfUnreached(nodes, flow, scope);
  for (const { step, node } of scope.calls) {
    const callee = load.files[step.file];
    if (callee && file.certain && flow.isCertain(node)) callee.certain = true;
  }
  allowFailureWhereRead(nodes, scope);
  const added = file === load.files[0] ? (load.options.instructions ?? []) : [];
  const maxTokens = context.max_tokens ?? 0;
  const plan: FilePlan = {
    ...origin,
    entry,
    inputs: compileInputs(scope),
    alsoReads: undeclaredReads(scope),
    nodes,
    output,
    instructions: [...(settings.instructions ?? []), ...added].map((text) => text.trim()).filter(Boolean),
    untyped: untypedIn(nodes),
    sessionLimits: sessionLimits(runtime, runtimeAt(scope)),
    maxIterations: limits.max_iterations ?? 10,
    timeoutSeconds: limits.timeout_seconds,
    budget: limits.budget_usd ? { usd: limits.budget_usd, enforce: limits.budget_mode !== "audit" } : undefined,
    maxRunUsd: limits.max_run_usd,
    context: {
      mode: context.mode ?? "accumulate",
      trim: maxTokens > 0 ? { maxTokens, strategy: context.trim_strategy ?? "drop_oldest" } : undefined,
    },
  };
  return { plan, scope };
}

/** What a model wrote freely, and the items of the groups that run over that. */
function untypedIn(nodes: Node[]): string[] {
  const names = nodes.filter((node) => agentsIn(node).some((step) => !step.output)).map(({ name }) => name);
  const items = nodes.flatMap((node) =>
    node.type === "for_each" && names.includes(node.source[0] ?? "") ? node.as : [],
  );
  return [...names, ...items];
}

function warnOfUnreached(nodes: Node[], flow: Flow, { names }: FileScope): void {
  const members = new Set(
    nodes.flatMap((node) => (node.type === "parallel" ? node.members.map(({ name }) => name) : [])),
  );
  for (const [name, at] of names) {
    if (members.has(name) || flow.past(name, name)) continue;
    const hint = "Steps do not run in the order of the file. Add a route to it, or remove it.";
    at.get("name").warn(`Nothing leads to ${quote(name)}, so it never runs.`, hint);
  }
}

/** Reads the file and checks all but its steps and groups. */
function openFile(file: LoadedFile, load: Load): FileScope | undefined {
  const { report } = load;
  const { source } = file;
  const tree = load.reader.tree(source);
  if (!tree || tree.kind === "broken") return undefined;
  if (tree.kind !== "mapping") {
    const message = tree.kind === "null" ? "The file is empty." : "The file is not a YAML mapping.";
    report.error(tree.place, message, 'A workflow file has the keys "workflow" and "agents".');
    return undefined;
  }
  const at = new Cursor(report, tree, tree.place);
  const isRoot = file === load.files[0];
  readServers(runtimeAt({ at }).get("mcp_servers"), load);
  gatherSecrets(at, load);
  const tools = parse(root, at)?.tools;
  const given = at.has("workflow") ? parse(workflow, at.get("workflow")) : undefined;
  const settings = given ?? { name: "", entry_point: "" };
  const own = { settings, at, suffix: isRoot ? "" : `@${file.trail.join(">")}` };
  load.root ??= own;
  const scope: FileScope = {
    load,
    file,
    at,
    origin: { name: settings.name, dir: dirname(source.path), file: source.path },
    settings,
    models: load.override ? load.root : modelSource(own, [file.inherited ?? load.root, load.root]),
    tools: tools?.length ? tools : undefined,
    names: nodeNames(at),
    misrouted: new Set(),
    uses: [],
    calls: [],
  };
  checkSettings(scope);
  return scope;
}

function nodeNames(at: Cursor): Map<string, Cursor> {
  const nodes = new Map<string, Cursor>();
  for (const node of ["agents", "parallel", "for_each"].flatMap((list) => at.get(list).items())) {
    const named = node.get("name");
    const name = named.text;
    if (name === undefined) continue;
    const list = nodes.get(name)?.path[0];
    if (list === undefined) nodes.set(name, node);
    else if (list === node.path[0])
      named.warn(`The name ${quote(name)} is used above, so this one never runs.`, "Rename it.");
    else named.error(`The name ${quote(name)} is also used under ${list}.`, "Steps and groups share one set of names.");
  }
  return nodes;
}

function compileNodes(scope: FileScope): Node[] {
  function compileList<Kind>(list: string, compile: (at: Cursor, scope: FileScope) => Kind): Map<string, Kind> {
    const nodes = new Map<string, Kind>();
    for (const at of scope.at.get(list).items()) {
      const { text: name = "" } = at.get("name");
      if (scope.names.get(name)?.tree === at.tree) nodes.set(name, compile(at, scope));
      // A second node of the same name never runs, so its reads are not checked.
      else compile(at, { ...scope, uses: [] });
    }
    return nodes;
  }
  const steps = compileList("agents", compileStep);
  const parallel = compileList("parallel", (at, own) => compileParallel(at, steps, own));
  return [...steps, ...parallel, ...compileList("for_each", compileForEach)].flatMap(([, node]) => node ?? []);
}

/** Empty if the file names none that exists. */
function entryPoint({ at, names, load }: FileScope): string {
  const { text: name, place } = at.get("workflow", "entry_point");
  if (name === undefined || names.has(name)) return name ?? "";
  load.report.error(
    place,
    `No step or group is named ${quote(name)}.`,
    suggest(name, names.keys(), "The choices are:"),
  );
  return "";
}
