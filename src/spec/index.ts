// Workflow files: from a path to a plan and the settings that a worker holds, or to located diagnostics.

import { resolve } from "node:path";
import { namesIn, serverOf, unmatchedApproval } from "../core/approvals.js";
import { BUILTIN_GROUPS } from "../core/builtin-tools.js";
import { CurfewError } from "../core/errors.js";
import { agentsIn } from "../core/nodes.js";
import { RULES_VERSION } from "../core/rules/index.js";
import { isDistinct, textOf } from "../core/secrets.js";
import type { Plan } from "../core/stored/index.js";
import type { HeldFolder, Served, ToolSettings } from "../settings/served.js";
import { agentNamed, CODING_AGENTS, PROVIDERS, providerNamed, usesHost } from "../settings/served.js";
import { digest } from "./compile/digest.js";
import { type CompiledFile, compileFile } from "./compile/file.js";
import { link } from "./compile/link.js";
import { type FileScope, type Load, runtimeAt } from "./compile/scope.js";
import { holdFolder } from "./compile/script.js";
import { checkProviders, modelSettings, notifySettings, toolSettings } from "./compile/settings.js";
import { type Diagnostic, WorkflowFileError } from "./diagnostic.js";
import type { CompileOptions } from "./options.js";
import { TreeReader } from "./read/reader.js";
import { readSource, type SourceFile, sourceOf } from "./read/source.js";
import { Diagnostics, quote, suggest } from "./report.js";

export { type Diagnostic, formatDiagnostic, WorkflowFileError } from "./diagnostic.js";
export { inputInFile } from "./input-file.js";
export type { CompileOptions } from "./options.js";

/** A workflow file that is on no disk. `${NAME}` and templates hold in it as in any other, so pass data as inputs. */
export interface Definition {
  /** YAML, or the object that it would spell. */
  content: string | object;
  /** Where its relative paths start, as if it were saved there. */
  folder: string;
}

/**
 * Reads, checks and compiles a workflow file, given by its path or in memory, with all that it includes and calls.
 * @throws WorkflowFileError if a file has errors, or CurfewError if `options.provider` names none.
 */
export function loadFile(file: string | Definition, options: CompileOptions = {}) {
  const { served, diagnostics } = load(file, options, false);
  if (!served) throw new WorkflowFileError(diagnostics);
  return { served, warnings: diagnostics };
}

/** Makes the checks of `loadFile`, but only warns of a missing key or a provider that needs replacing. */
export function validateFile(path: string, options: CompileOptions = {}): Diagnostic[] {
  return load(path, options, true).diagnostics;
}

/** `served` is absent if there is an error among the diagnostics. */
function load(file: string | Definition, options: CompileOptions, checking: boolean) {
  const report = new Diagnostics();
  const state: Load = {
    options,
    checking,
    override: overridingProvider(options.provider),
    report,
    reader: new TreeReader(options.env ?? process.env, report),
    files: [],
    providers: new Map(),
    agents: new Map(),
    held: { scripts: new Map(), toolCalls: new Map(), folders: new Map(), worktrees: new Map(), checks: new Map() },
    secrets: [],
    unhashed: new Set(),
  };
  const served = report.attempt(() => compile(file, state));
  const secrets = new Set([...state.secrets.map(textOf).filter(isDistinct), ...state.unhashed]);
  return { served, diagnostics: report.diagnostics([...secrets]) };
}

function overridingProvider(word: string | undefined): Load["override"] {
  const provider = word === undefined || word === "acp" ? undefined : (providerNamed(word) ?? agentNamed(word));
  if (word === undefined || provider) return provider;
  throw new CurfewError(
    `curfew cannot call the provider ${quote(word)}. ${suggest(word, [...PROVIDERS, ...CODING_AGENTS], "It can call")}`,
  );
}

function rootSource(file: string | Definition, report: Diagnostics): SourceFile {
  if (typeof file !== "string") {
    const { content, folder } = file;
    const text = typeof content === "string" ? content : JSON.stringify(content, null, 2);
    // A worker tells the files of one name apart by their paths.
    return sourceOf(resolve(folder, `<definition-${digest(text)}>`), "<definition>", text);
  }
  const source = readSource(resolve(file), file);
  if (!("problem" in source)) return source;
  const place = source.place ?? { source: sourceOf(file, file, ""), offset: 0 };
  return report.abort(place, `The file ${source.problem}.`, source.hint);
}

/** The root file, its sub-workflows, and the settings that hold for all of them. */
function compile(from: string | Definition, state: Load): Served | undefined {
  const { report, options, held } = state;
  state.files.push({ source: rootSource(from, report), trail: [], certain: true });
  const files: CompiledFile[] = [];
  // The list grows as sub-workflows are met.
  for (const file of state.files) {
    const compiled = compileFile(file, state);
    if (compiled) files.push(compiled);
  }
  const [root, ...children] = files;
  if (!root) return undefined;
  if (files.length === state.files.length) link(files);
  const { runtime = {} } = root.scope.settings;
  const at = runtimeAt(root.scope);
  const tools = toolSettings(runtime, at, state);
  const notify = notifySettings(runtime, at.get("notify"), state);
  const worktrees = held.worktrees.size > 0;
  const sources = children.flatMap(({ scope }) => (scope.models.suffix ? [scope.models] : []));
  const subModels = new Map(sources.map((each) => [each.suffix, modelSettings(each, state)]));
  const models = modelSettings(root.scope.models, state);
  checkProviders(state);
  const tied = (worktrees && "A worktree") || (models.agents && "A coding agent's conversation");
  if (tied && runtime.affinity === "none")
    at.get("affinity").error(`${tied} is on one host, so affinity cannot be none.`, "Use run or item.");
  const onHost = tied || held.scripts.size + held.toolCalls.size + held.checks.size > 0 || usesHost(tools);
  const plan: Plan = {
    files: [root.plan, ...children.map((child) => child.plan)],
    affinity: runtime.affinity ?? (onHost ? "run" : "none"),
    rules: RULES_VERSION,
    affinitySeconds: runtime.affinity_timeout_seconds ?? 120,
    worktrees: worktrees || undefined,
    notifies: notify && true,
    override: { provider: state.override, model: options.model },
  };
  return {
    // Drops the keys that are undefined, so that the plan is the same before and after its way through a history.
    plan: JSON.parse(JSON.stringify(plan)) as Plan,
    models,
    subModels,
    tools: { ...tools, needsApproval: approvals(files, tools, state) },
    notify,
    defaultFolder: defaultFolder(root.scope),
    ...held,
    secrets: state.secrets,
    unhashed: [...state.unhashed],
    paths: [...new Set([root.plan.file, ...state.reader.sources.keys()])],
  };
}

function defaultFolder(scope: FileScope): HeldFolder | undefined {
  const at = runtimeAt(scope).get("working_dir");
  if (!at.text) return undefined;
  const { digest, reads } = holdFolder(at, { ...scope, uses: [], where: {} });
  const fixed = reads.every(([name, field = ""]) => name === "workflow" && ["name", "dir", "file"].includes(field));
  return fixed ? scope.load.held.folders.get(digest) : undefined;
}

/** The `needs_approval` of the root file and of every sub-workflow. Each holds for the whole run. */
function approvals(files: CompiledFile[], tools: ToolSettings, load: Load): string[] {
  const entries = files.flatMap(({ scope }) => runtimeAt(scope).get("needs_approval").items());
  const known = namesIn(load.agents.size > 0 ? { ...tools, builtinTools: [...BUILTIN_GROUPS] } : tools);
  // Workers may hold tools that no file defines. They check the list again, with all that they have.
  const mayHaveMore = load.options.remote || load.options.library;
  const listed = files.flatMap(({ plan }) => plan.nodes.flatMap(agentsIn)).flatMap((step) => step.tools ?? []);
  for (const { text: name, place } of mayHaveMore ? [] : entries) {
    if (name === undefined || known.includes(name) || serverOf(name, tools.mcpServers.keys())) continue;
    if (load.checking && listed.includes(name)) continue;
    const hint = "Name a tool, a built-in group or an MCP server. A library tool must also be in a tools list.";
    load.report.error(place, unmatchedApproval(name, known), hint);
  }
  return [...new Set(entries.flatMap(({ text }) => text ?? []))];
}
