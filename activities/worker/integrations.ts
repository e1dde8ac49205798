import { covers } from "../../src/core/approvals.js";
import { CurfewError } from "../../src/core/errors.js";
import type { HeldCall } from "../../src/core/lineage.js";
import {
  type AiSdkModel,
  type ModelSettings,
  providerNamed,
  type Served,
  type ToolSettings,
} from "../../src/core/served.js";
import type { Setup } from "../../src/core/transcript.js";
import type { RunnableTool } from "../../src/tools/types.js";
import { Models, type Traffic } from "../model/index.js";
import type { Model } from "../model/types.js";
import { builtinTools } from "../tools/builtin/index.js";
import { McpPool } from "../tools/mcp/index.js";
import { existingFolder, fileChanged, heldRenderer } from "./held.js";
import { callerId, type Lifetimes } from "./lifetimes.js";
import type { Secrets } from "./secrets.js";

export interface IntegrationOptions {
  /** Where relative paths start. */
  cwd: string;
  customModels: ReadonlyMap<string, AiSdkModel>;
  secrets: Secrets;
  credentials: Secrets;
  /** The worker's, so that a 429 or an outage holds back the calls of every file to that model. */
  traffic: Traffic;
  lifetimes: Lifetimes;
  warn(message: string): void;
}

function mayComeFrom(server: string, names: readonly string[] | "all"): boolean {
  return names === "all" || names.some((name) => name.startsWith(`${server}__`));
}

/** The providers and tools of one served file, or the worker's own. */
export class Integrations {
  readonly models: Models;
  /** The names in `needs_approval` that have not yet been seen to match a tool. */
  readonly unmatched: Set<string>;
  private readonly mcp: McpPool;

  constructor(
    readonly settings: { models: ModelSettings; tools: ToolSettings },
    private readonly options: IntegrationOptions,
    readonly served?: Served,
  ) {
    this.models = new Models(settings.models, {
      custom: options.customModels,
      traffic: options.traffic,
      warn: options.warn,
    });
    this.mcp = new McpPool(settings.tools.mcpServers, { warn: options.warn, lifetimes: options.lifetimes });
    this.unmatched = new Set(settings.tools.needsApproval);
    options.credentials.add([...this.models.secrets(), ...(served?.secrets ?? [])]);
    options.secrets.add([
      ...this.models.secrets(),
      ...(served?.secrets.filter((each) => !served.ordinary.includes(each)) ?? []),
    ]);
  }

  /** In a file, a model's name is taken as it stands: `openai/gpt-oss-120b` may be what a gateway calls it. */
  model({ provider, model }: Pick<Setup, "provider" | "model">): Promise<Model> {
    const standard = this.settings.models.provider;
    const custom = model !== undefined && this.options.customModels.has(model);
    // `--provider` has every step name the default provider, which must not hide a model of the user's own.
    if (custom && this.served && provider === standard) return this.models.resolve({ model });
    const literal = this.served && model !== undefined && !custom;
    return this.models.resolve({ provider: provider ?? (literal ? standard : undefined), model });
  }

  /** A fallback may be another provider's, so its name is read for one, in a file too. */
  fallback(provider: string | undefined, model: string): Promise<Model> {
    const apart = this.options.customModels.has(model) || providerNamed(/^([^/]+)\/./.exec(model)?.[1] ?? "");
    return apart ? this.models.resolve({ model }) : this.model({ provider, model });
  }

  async folder(call: HeldCall | undefined): Promise<string> {
    const held = call ? this.served?.folders.get(call.digest) : this.served?.defaultFolder;
    if (held?.template === "") return this.options.cwd;
    if (held && this.served) {
      const path = (
        await heldRenderer(this.served.plan, held.origin, call ?? { values: "{}", rules: this.served.plan.rules })
      )(held.template);
      return existingFolder(path.trim(), held.origin.dir);
    }
    if (!call) return this.options.cwd;
    throw this.served
      ? fileChanged(this.served.plan.files[0].name, "working_dir")
      : new CurfewError("No file is named.");
  }

  /** Whether one of `names` could be one of these tools. It starts nothing. */
  mayOffer(names: readonly string[] | "all"): boolean {
    const { builtinTools: groups, mcpServers } = this.settings.tools;
    if (names === "all" || [...mcpServers.keys()].some((server) => mayComeFrom(server, names))) return true;
    return groups.some((group) => group !== "delegate" && names.some((name) => covers(group, name)));
  }

  /** Only the MCP servers that `names` could come from are started. */
  async tools(folder: string, names: readonly string[] | "all"): Promise<RunnableTool[]> {
    const { builtinTools: groups, toolOutput } = this.settings.tools;
    const builtin = builtinTools(groups, { folder, toolOutput, secrets: this.options.secrets.all });
    return [...builtin, ...(await this.mcp.tools(folder, (server) => mayComeFrom(server, names), callerId()))];
  }

  async close(): Promise<void> {
    await Promise.all([this.mcp.close(), this.models.close()]);
  }
}
