import { isDeepStrictEqual } from "node:util";
import { covers, isAllowed, namesIn, serverOf, unmatchedApproval } from "../../src/core/approvals.js";
import { BUILTIN_GROUPS } from "../../src/core/builtin-tools.js";
import { CurfewError } from "../../src/core/errors.js";
import type { FileRef, ToolScope } from "../../src/core/stored/index.js";
import { clip, didYouMean } from "../../src/core/text.js";
import type { AiSdkModel, ModelSettings, Served, ToolOutput, ToolSettings } from "../../src/settings/served.js";
import { NO_TOOLS, usesHost } from "../../src/settings/served.js";
import type { Check, RunnableTool } from "../../src/tools/types.js";
import { defaultModelSettings } from "../model/index.js";
import { type EnvironmentRules, withheldNote } from "../process/environment.js";
import { requireSandbox } from "../process/sandbox.js";
import type { Workplace } from "../process/shell.js";
import type { Offer } from "../tools/mcp/index.js";
import type { Need } from "../tools/mcp/instance.js";
import { fileChanged } from "./held.js";
import { type IntegrationOptions, Integrations } from "./integrations.js";

/** Sub-agents at this depth cannot delegate. */
const MAX_DELEGATION_DEPTH = 3;

/** The workflow runs the sub-agent. The worker only says that the session may have one. */
export const DELEGATE: RunnableTool = {
  name: "delegate",
  description:
    "Hands a self-contained task to a sub-agent that has your tools and none of your conversation, and returns its answer.",
  schema: {
    type: "object",
    properties: { prompt: { type: "string", description: "The whole task, with all that is needed to do it." } },
    required: ["prompt"],
  },
  effect: "idempotent",
  run: async () => ({ text: 'delegate needs a "prompt" that is not blank.', error: true }),
};

export interface Toolbox {
  tools: ReadonlyMap<string, RunnableTool>;
  output: ToolOutput;
  /** The MCP servers that were asked for them. */
  servers: Offer[];
  /** Where the built-in tools and the MCP servers work. */
  places: Workplace[];
}

export interface RegistryOptions {
  files?: Served[];
  /** For sessions that name no file. They are laid over the first file's, or else the environment's. */
  models?: Partial<ModelSettings>;
  customModels?: ReadonlyMap<string, AiSdkModel>;
  /** For sessions that name no file, which may use the files' tools too. */
  tools?: Partial<ToolSettings>;
  /** Library tools, which every session may name. */
  library?: RunnableTool[];
  checks?: ReadonlyMap<string, Check>;
}

/** All that a worker holds and a workflow can only name: keys, addresses, commands and tools. */
export class Registry {
  readonly own: Integrations;
  /** Oldest first. A file that is loaded again keeps its earlier ones, for the runs that are using them. */
  private readonly files: Integrations[] = [];
  private readonly warned = new Set<string>();
  private readonly options: IntegrationOptions & Required<Pick<RegistryOptions, "library" | "checks">>;

  constructor(given: RegistryOptions, worker: Omit<IntegrationOptions, keyof RegistryOptions | "traffic">) {
    const { files = [], library = [], checks = new Map(), customModels = new Map(), models } = given;
    const roots = files.map(({ plan }) => plan.files[0]);
    requireUniqueNames(roots, "workflow files");
    requireUniqueNames(library, "tools");
    const tools = { ...NO_TOOLS, ...(files[0] && { toolOutput: files[0].tools.toolOutput }), ...given.tools };
    this.options = { ...worker, tools, library, checks, customModels, prices: models?.prices, traffic: new Map() };
    this.own = new Integrations({ models: ownModels(files, models), tools }, this.options);
    for (const served of files) this.serve(served);
  }

  /** Whether some of the worker's work is tied to its machine. */
  get usesHost(): boolean {
    const { tools, models } = this.own.settings;
    const tied = this.files.some(({ served }) => served?.plan.affinity !== "none");
    return tied || usesHost(tools) || Boolean(models.agents?.size);
  }

  /** A file that is loaded again unchanged keeps its own, and so starts no MCP server a second time. */
  serve(served: Served): void {
    const known = this.files.findIndex((each) => isDeepStrictEqual(each.served, served));
    this.files.push(...(known === -1 ? [new Integrations(served, this.options, served)] : this.files.splice(known, 1)));
  }

  /** The integrations of the latest served file that `file` may mean, or the latest of them that `has` what is wanted. */
  of(file: Partial<FileRef> | undefined, has?: (served: Served) => boolean): Integrations {
    if (!file) return this.own;
    const named = this.files.filter(({ served }) => served?.plan.files[0].name === file.name);
    const exact = named.filter(({ served }) => served?.plan.files[0].file === file.path);
    const candidates = exact.length > 0 ? exact : named;
    const each = candidates.findLast(({ served }) => served && has?.(served)) ?? candidates.at(-1);
    if (each) return each;
    const names = [...new Set(this.files.map(({ served }) => served?.plan.files[0].name ?? ""))];
    const hint = didYouMean(file.name ?? "", names) || ` It serves ${names.length ? names.join(", ") : "no file"}.`;
    throw new CurfewError(
      `This worker serves no workflow file named "${clip(file.name ?? "", 200)}".${hint} Start one that does: curfew worker FILE.`,
    );
  }

  /** Those of the named tools that the worker has. A session that names no file may use any file's. */
  async toolbox(scope: ToolScope, names: readonly string[] | "all", need?: Need): Promise<Toolbox> {
    const { file, folder, depth = 0 } = scope;
    const home = this.of(file, (served) => !folder || served.folders.has(folder.digest));
    const candidates = file ? [home] : [this.own, ...this.files];
    // One file's missing working_dir must not fail a session that uses none of its tools.
    const asked = candidates.filter((each) => folder || each.mayOffer(names));
    const lists = await Promise.all(asked.map(async (each) => each.tools(await each.workplace(scope), names, need)));
    const places = lists.map(({ place }) => place);
    const offered = lists.flatMap(({ tools }) => tools);
    this.checkApprovals([this.own, ...asked], offered);
    const delegates =
      depth < MAX_DELEGATION_DEPTH &&
      candidates.some(({ settings }) => settings.tools.builtinTools.includes("delegate"));
    const tools = new Map<string, RunnableTool>();
    for (const tool of [...this.options.library, ...offered, ...(delegates ? [DELEGATE] : [])])
      if (!tools.has(tool.name) && (names === "all" || names.includes(tool.name))) tools.set(tool.name, tool);
    return { tools, places, output: home.settings.tools.toolOutput, servers: lists.flatMap(({ servers }) => servers) };
  }

  /** A tool that any served file lists needs approval in every session, since a workflow's input picks the file. */
  approval(tool: string, file: FileRef | undefined, command?: string): { listed: boolean; seconds?: number } {
    const all = [this.of(file), this.own, ...this.files].map(({ settings }) => settings.tools);
    const listing = all.find(
      ({ needsApproval, allowCommands }) =>
        needsApproval.some((name) => covers(name, tool)) && !(command && isAllowed(command, allowCommands)),
    );
    return {
      listed: listing !== undefined,
      seconds: listing?.approvalTimeoutSeconds ?? all[0]?.approvalTimeoutSeconds,
    };
  }

  /** Which of a coding agent's own tools need approval, and which of `servers` or their tools. */
  held([...servers]: Iterable<string>): string[] {
    const names = [this.own, ...this.files].flatMap(({ settings }) => settings.tools.needsApproval);
    const listed = (tool: string) => names.some((name) => covers(name.replace("write_file", "edit_file"), tool));
    const mcp = names.filter((name) => servers.includes(name) || serverOf(name, servers));
    return [...["shell", "read_file", "edit_file"].filter(listed), ...mcp];
  }

  /** Starts the MCP servers whose tools `integrations` wants approved, and throws if a name matches no tool. */
  async checkBeforeRun(integrations: Integrations): Promise<void> {
    const { needsApproval } = integrations.settings.tools;
    if (integrations.confine) await requireSandbox();
    // A folder that a step is yet to make puts the check off until the first model call.
    const place = await integrations.workplace({}).catch(() => undefined);
    const wanted = [...needsApproval, ...this.own.settings.tools.needsApproval];
    this.checkApprovals([integrations, this.own], place ? (await integrations.tools(place, wanted)).tools : []);
  }

  /** `offered` has all the tools of each MCP server that has answered. One that has not offers nothing meanwhile. */
  private checkApprovals(owners: Integrations[], offered: RunnableTool[]): void {
    for (const owner of owners) {
      if (owner.unmatched.size === 0) continue;
      const settings = (owner === this.own ? [owner, ...this.files] : [owner]).map((each) => each.settings.tools);
      // The worker's own list is also for files that it is yet to serve, and coding agents' tools go by these names.
      const builtin =
        owner === this.own || owner.settings.models.agents
          ? namesIn({ builtinTools: [...BUILTIN_GROUPS], mcpServers: new Map() })
          : [];
      const tools = [...this.options.library, ...offered].map(({ name }) => name);
      const known = [...settings.flatMap(namesIn), ...builtin, ...tools];
      const servers = settings.flatMap(({ mcpServers }) => [...mcpServers.keys()]);
      for (const name of owner.unmatched) {
        const server = serverOf(name, servers);
        if (known.includes(name)) owner.unmatched.delete(name);
        else if (!server || offered.some((tool) => covers(server, tool.name)))
          throw new CurfewError(unmatchedApproval(name, known));
      }
    }
  }

  /** The check that a session names, and where it runs. Only a file's step can name that file's. */
  check(name: string, scope: ToolScope): { check: Check; home: Integrations } {
    const { checks } = this.options;
    const home = this.of(scope.file, (served) => served.checks.has(name));
    const check = home.served?.checks.get(name) ?? checks.get(name);
    if (check !== undefined) return { check, home };
    if (scope.file) throw fileChanged(scope.file.name, "check");
    const hint =
      didYouMean(name, checks.keys()) || " A session names one of the worker's checks, and gives no command.";
    throw new CurfewError(`The worker has no check "${clip(name, 100)}".${hint}`);
  }

  /** Throws if the session is to be confined, and cannot be. */
  async checkConfinement({ file }: ToolScope, names: readonly string[] | "all"): Promise<void> {
    const homes = file ? [this.of(file)] : [this.own, ...this.files.filter((each) => each.mayOffer(names))];
    if (homes.some(({ confine }) => confine)) await requireSandbox();
  }

  /** Closes the MCP servers that run in `folder`. */
  async release(folder: string): Promise<void> {
    await Promise.all([this.own, ...this.files].map(({ mcp }) => mcp.release(folder)));
  }

  /** Call it when a command has failed. */
  warnOfWithheld(terms: EnvironmentRules): void {
    const note = withheldNote(terms);
    if (note) this.warnOnce(`A command failed. ${note.slice(1, -1)}`);
  }

  warnOnce(message: string, key = message): void {
    if (this.warned.has(key)) return;
    this.warned.add(key);
    this.options.warn(message);
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.own, ...this.files].map((each) => each.close()));
  }
}

function ownModels(files: Served[], given: Partial<ModelSettings> = {}): ModelSettings {
  const latestFirst = files.map(({ models }) => models).reverse();
  return {
    ...(files.find(({ models }) => !models.defaultAgent)?.models ?? defaultModelSettings(process.env)),
    // A file's coding agents are for that file's steps.
    agents: undefined,
    ...given,
    providers: Object.assign({}, ...latestFirst.map(({ providers }) => providers), given.providers),
    prices: new Map([...latestFirst.flatMap(({ prices }) => [...prices]), ...(given.prices ?? [])]),
  };
}

function requireUniqueNames(all: { name: string }[], what: string): void {
  const names = all.map(({ name }) => name);
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice !== undefined)
    throw new CurfewError(`Two ${what} are named "${twice}". A worker tells them apart by name.`);
}
