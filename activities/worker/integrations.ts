import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { covers } from "../../src/core/approvals.js";
import { CurfewError } from "../../src/core/errors.js";
import { secretsIn } from "../../src/core/secrets.js";
import type { Setup, ToolScope, Unmeasured } from "../../src/core/stored/index.js";
import type { ModelSettings, Served, ToolSettings } from "../../src/settings/served.js";
import { providerNamed } from "../../src/settings/served.js";
import type { Confine } from "../../src/settings/shared.js";
import type { RunnableTool } from "../../src/tools/types.js";
import { type Agent, agentOf, isMetered } from "../agents/launch.js";
import { callerId, type Lifetimes } from "../common/lifetimes.js";
import type { Secrets } from "../common/secrets.js";
import { Models, type ModelsOptions } from "../model/index.js";
import type { Model } from "../model/types.js";
import { type Fence, keyPlaces, realPaths } from "../process/fence.js";
import type { Workplace } from "../process/shell.js";
import { builtinTools } from "../tools/builtin/index.js";
import { McpPool } from "../tools/mcp/index.js";
import type { Need } from "../tools/mcp/instance.js";
import type { Copy } from "../workspace/copy.js";
import { Worktree } from "../workspace/worktree.js";
import { existingFolder, fileChanged, heldRenderer, type LoadedCall, withHome } from "./held.js";

export interface IntegrationOptions extends ModelsOptions {
  /** Where relative paths start. */
  cwd: string;
  home: string;
  /** The worker's own. Its `confine` and `passEnv` hold for the files that it serves too. */
  tools: ToolSettings;
  temporal?: Fence["temporal"];
  credentials: Secrets;
  lifetimes: Lifetimes;
}

function mayComeFrom(server: string, names: readonly string[] | "all"): boolean {
  return names === "all" || names.some((name) => name.startsWith(`${server}__`));
}

/** The providers and tools of one served file, or the worker's own. */
export class Integrations {
  /** The root file's under "", and each sub-workflow's under its key in `Served.subModels`. */
  private readonly sources = new Map<string, Models>();
  /** The names in `needs_approval` that have not yet been seen to match a tool. */
  readonly unmatched: Set<string>;
  readonly mcp: McpPool;
  private readonly passEnv: string[];

  constructor(
    readonly settings: { models: ModelSettings; tools: ToolSettings },
    private readonly options: IntegrationOptions,
    readonly served?: Served,
  ) {
    const root = settings.models;
    for (const [key, own] of [["", root] as const, ...(served?.subModels ?? [])]) {
      const providers = { ...root.providers, ...own.providers };
      const prices = new Map([...root.prices, ...own.prices]);
      this.sources.set(key, new Models({ ...own, providers, prices }, options));
    }
    this.mcp = new McpPool(settings.tools.mcpServers, { warn: options.warn, lifetimes: options.lifetimes });
    this.unmatched = new Set(settings.tools.needsApproval);
    this.passEnv = [...(options.tools.passEnv ?? []), ...(settings.tools.passEnv ?? [])];
    const passed = this.passEnv.flatMap((name) => secretsIn(name, process.env[name] ?? "", true));
    options.credentials.add([...this.models.secrets(), ...(served?.unhashed ?? [])]);
    options.secrets.add([...(served?.secrets ?? []), ...passed]);
  }

  get models(): Models {
    return this.sourceOf("").models;
  }

  /** A step's provider by its plain name, and the models of the file that it is named in. */
  private sourceOf(written = "") {
    const [, provider, key = ""] = /^([^@]*)(.*)$/s.exec(written) ?? [];
    const models = this.sources.get(key);
    if (models) return { models, settings: models.settings, provider: provider || undefined };
    throw fileChanged(key.slice(1), "provider");
  }

  /** In a file, a model's name is taken as it stands: `openai/gpt-oss-120b` may be what a gateway calls it. */
  async model({ provider: written, model }: Pick<Setup, "provider" | "model">): Promise<Model> {
    const { provider, models, settings } = this.sourceOf(written);
    const custom = model !== undefined && this.options.customModels.has(model);
    // `--provider` has every step name the default provider, which must not hide a model of the user's own.
    if (custom && this.served && provider === settings.provider) return models.resolve({ model });
    const literal = this.served && model !== undefined && !custom;
    return models.resolve({ provider: provider ?? (literal ? settings.provider : undefined), model });
  }

  /** The coding agent that a session names, if it names one. */
  agent({ provider, model }: Pick<Setup, "provider" | "model">): (Agent & { id: string }) | undefined {
    const { defaultAgent, defaultModel } = this.sourceOf(provider).settings;
    if (!this.served) return this.agentNamed(model ?? defaultModel ?? "");
    const name = provider ?? defaultAgent ?? "";
    const own = model ?? (name === defaultAgent ? defaultModel : undefined);
    return this.agentNamed(own ? `${name}/${own}` : name);
  }

  /** The coding agent that is written as `NAME` or `NAME/MODEL`, if there is one. */
  agentNamed(written: string): (Agent & { id: string }) | undefined {
    const [, name = "", own] = /^([^/]*)(?:\/(.+))?$/s.exec(written) ?? [];
    const launch = this.settings.models.agents?.get(name);
    const dir = this.served?.plan.files[0].dir ?? this.options.cwd;
    return launch && { ...agentOf(launch, dir, own), id: this.served ? written.replace(name, launch.name) : written };
  }

  /** A fallback may be another provider's, so its name is read for one, in a file too. */
  fallback(provider: string | undefined, model: string): Promise<Model> {
    const apart = this.options.customModels.has(model) || providerNamed(/^([^/]+)\/./.exec(model)?.[1] ?? "");
    return apart ? this.sourceOf(provider).models.resolve({ model }) : this.model({ provider, model });
  }

  workspace(branch: string): Worktree {
    return new Worktree(this.options.home, branch);
  }

  /** Where a session's tools work, or the same place in another `copy`. With `atTop`, its `working_dir` is left out. */
  async workplace(scope: ToolScope & { folder?: LoadedCall }, atTop = false, copy?: Copy): Promise<Workplace> {
    const { folder: call, branch } = scope;
    const own = branch === undefined ? undefined : this.workspace(branch);
    const workspace = copy ?? own?.copy;
    const [path, from] = atTop ? ["", this.options.cwd] : await this.workingDir(call);
    const folder = existingFolder(workspace?.folder(withHome(path), from) ?? path, from);
    const fence = this.fenceAround(folder, workspace);
    return { folder, fence, passEnv: this.passEnv, disarm: fence && own && (() => own.disarm()) };
  }

  /** As written, and where it starts. */
  private async workingDir(call?: LoadedCall): Promise<[path: string, from: string]> {
    const { served } = this;
    const held = call ? served?.folders.get(call.digest) : served?.defaultFolder;
    if (held && held.template !== "" && served) {
      const render = await heldRenderer(served.plan, held.origin, call ?? { values: "{}" });
      return [render(held.template).trim(), held.origin.dir];
    }
    if (held || !call) return ["", this.options.cwd];
    throw served ? fileChanged(served.plan.files[0].name, "working_dir") : new CurfewError("No file is named.");
  }

  /** A worker's own setting holds for the files that it serves too. */
  get confine(): Confine | undefined {
    return this.options.tools.confine ?? this.settings.tools.confine;
  }

  private fenceAround(folder: string, workspace?: Copy): Fence | undefined {
    const { confine, served, options } = this;
    if (!confine) return undefined;
    const base = (!options.tools.confine && served?.plan.files[0].dir) || options.cwd;
    const paths = (key: "writable" | "readable") =>
      (confine[key] ?? []).map((written) => {
        const path = resolve(base, withHome(written));
        if (existsSync(path)) return path;
        throw new CurfewError(`confine.${key} lists ${path}, which does not exist on this worker's host.`);
      });
    const own = workspace?.fence() ?? { writable: [folder], readable: [], fixed: [join(folder, ".git")] };
    const fence = {
      network: confine.network ?? false,
      temporal: options.temporal,
      writable: [...own.writable, ...paths("writable")],
      readable: [...paths("readable"), ...own.readable],
      hidden: [options.home, ...keyPlaces()],
      // What git and a resume would run outside the sandbox.
      fixed: [...own.fixed, ...(served?.plan.files.map(({ file }) => file) ?? [])],
    };
    const open = realPaths([...fence.writable, ...fence.readable]);
    const bared = realPaths([homedir(), options.home]).find((path) => open.includes(path));
    if (bared)
      throw new CurfewError(
        `confine cannot hold, since commands would be given all of ${bared}. Use a folder within it.`,
      );
    return fence;
  }

  /** Whether one of `names` could be one of these tools. It starts nothing. */
  mayOffer(names: readonly string[] | "all"): boolean {
    const { builtinTools: groups, mcpServers } = this.settings.tools;
    if (names === "all" || [...mcpServers.keys()].some((server) => mayComeFrom(server, names))) return true;
    return groups.some((group) => group !== "delegate" && names.some((name) => covers(group, name)));
  }

  /** Only the MCP servers that `names` could come from are started. */
  async tools(place: Workplace, names: readonly string[] | "all", need?: Need) {
    const { builtinTools: groups, toolOutput } = this.settings.tools;
    const builtin = builtinTools(groups, { ...place, toolOutput, secrets: this.options.secrets.all });
    const servers = await this.mcp.offers(place.folder, (server) => mayComeFrom(server, names), callerId(), need);
    const unconfined = (tool: RunnableTool): RunnableTool => ({
      ...tool,
      run(...call) {
        place.disarm?.();
        return tool.run(...call);
      },
    });
    const served = servers.flatMap(({ tools }) => (place.disarm ? tools.map(unconfined) : tools));
    return { tools: [...builtin, ...served], servers, place };
  }

  async close(): Promise<void> {
    await Promise.all([this.mcp.close(), ...[...this.sources.values()].map((models) => models.close())]);
  }
}

/** What cannot be counted of work on these models. A model that cannot be reached fails for that, and not for a limit. */
export async function unmeasured(
  integrations: Integrations,
  { provider, fallbacks = [] }: Pick<Setup, "provider" | "fallbacks">,
  names: (string | undefined)[],
): Promise<Unmeasured> {
  const agent = integrations.agent({ provider, model: names[0] });
  if (agent) return isMetered(agent) ? {} : { dollars: "agent", tokens: true };
  const models = await Promise.allSettled([
    ...names.map((model) => integrations.model({ provider, model })),
    ...fallbacks.map((name) => integrations.fallback(provider, name)),
  ]);
  return models.some((model) => model.status === "fulfilled" && !model.value.priced) ? { dollars: "model" } : {};
}
