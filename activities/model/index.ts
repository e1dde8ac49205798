import { CurfewError } from "../../src/core/errors.js";
import { type ModelSettings, PROVIDERS, type ProviderName, providerNamed } from "../../src/core/served.js";
import { clip, didYouMean } from "../../src/core/text.js";
import type { Copilot } from "../copilot/index.js";
import type { AiSdkModel } from "./ai-sdk.js";
import { type Connection, connectCustom, connectEndpoint, type Target } from "./connect.js";
import { effortFitter } from "./effort.js";
import { credentialVariables, endpointFor, firstSet, type HttpProvider, secretsIn } from "./endpoints.js";
import { createModel } from "./model.js";
import { Pace } from "./pace.js";
import { Tariff } from "./prices.js";
import type { Model } from "./types.js";

export type { AiSdkModel };

const HTTP_PROVIDERS = PROVIDERS.filter((name) => name !== "copilot");
const ENDPOINT_TYPES = { openai: "openai", azure: "azure", anthropic: "claude" } satisfies Record<string, HttpProvider>;

const COPILOT_CREDENTIALS = [
  "COPILOT_GITHUB_TOKEN",
  "GH_TOKEN",
  "GITHUB_TOKEN",
  "COPILOT_PROVIDER_API_KEY",
  "COPILOT_PROVIDER_BEARER_TOKEN",
];

const FALLBACK_MODELS: Record<ProviderName, string> = {
  openai: "gpt-5-mini",
  claude: "claude-sonnet-4-6",
  google: "gemini-3.5-flash",
  azure: "gpt-5-mini",
  copilot: "gpt-4o",
};

/** The settings of a worker that serves no file. */
export function defaultModelSettings(env: NodeJS.ProcessEnv): ModelSettings {
  const provider = HTTP_PROVIDERS.find((name) => firstSet(env, credentialVariables(name))) ?? "openai";
  return { provider, providers: {}, timeoutSeconds: 600, prices: new Map() };
}

export interface ModelRef {
  provider?: string;
  model?: string;
}

export interface ModelsOptions {
  /** The user's own models, by name. */
  custom?: ReadonlyMap<string, AiSdkModel>;
  /** Share it between several `Models`, and they share the pace of each model at each endpoint. */
  paces?: Map<string, Pace>;
  env?: NodeJS.ProcessEnv;
  warn?(message: string): void;
}

type Choice = { name: string } & ({ provider: ProviderName } | { provider: "custom"; model: AiSdkModel });

function knownProvider(word: string): ProviderName {
  const provider = providerNamed(word);
  if (provider) return provider;
  const known = `${PROVIDERS.join(", ")}.${didYouMean(word, PROVIDERS)}`;
  throw new CurfewError(
    `Curfew cannot call the provider "${word}". Name another, with --provider or in the file: ${known}`,
  );
}

/** The models that one worker can call. Each is made once, so that all sessions share its pace. */
export class Models {
  readonly #settings: ModelSettings;
  readonly #custom: ReadonlyMap<string, AiSdkModel>;
  readonly #env: NodeJS.ProcessEnv;
  readonly #warn: (message: string) => void;
  readonly #models = new Map<string, Promise<Model>>();
  readonly #paces: Map<string, Pace>;
  #copilot: Promise<Copilot> | undefined;

  constructor(
    settings: ModelSettings,
    { custom = new Map(), paces = new Map(), env = process.env, warn }: ModelsOptions = {},
  ) {
    this.#settings = settings;
    this.#custom = custom;
    this.#paces = paces;
    this.#env = env;
    const warned = new Set<string>();
    this.#warn = (message) => {
      if (!warned.has(message)) warn?.(message);
      warned.add(message);
    };
  }

  /** Rejects with a `CurfewError` if the model cannot be called as things are set up. */
  async resolve(ref: ModelRef): Promise<Model> {
    const choice = this.#choose(ref);
    const id = `${choice.provider}/${choice.name}`;
    let model = this.#models.get(id);
    if (!model) {
      model = this.#create(id, choice);
      this.#models.set(id, model);
      model.catch(() => this.#models.delete(id));
    }
    return model;
  }

  /** Every key or token that might be sent. */
  secrets(): string[] {
    const variables = [...HTTP_PROVIDERS.flatMap(credentialVariables), ...COPILOT_CREDENTIALS];
    const ambient = variables.flatMap((name) => firstSet(this.#env, [name]) ?? []);
    return [...new Set([...ambient, ...Object.values(this.#settings.providers).flatMap(secretsIn)])];
  }

  async close(): Promise<void> {
    await (await this.#copilot?.catch(() => undefined))?.close();
  }

  #choose({ provider: word, model }: ModelRef): Choice {
    const { provider: standard, defaultModel } = this.#settings;
    const provider = word ? knownProvider(word) : standard;
    const name = model || (provider === standard && defaultModel) || FALLBACK_MODELS[provider];
    const custom = word && model ? undefined : this.#custom.get(name);
    if (custom) return { provider: "custom", name, model: custom };
    const [, prefix = "", rest = ""] = (!word && model && /^([^/]+)\/(.+)$/.exec(model)) || [];
    const named = providerNamed(prefix);
    return named ? { provider: named, name: rest } : { provider, name };
  }

  async #connect(choice: Choice, target: Target): Promise<Connection> {
    if (choice.provider === "custom") return connectCustom(choice.model, target);
    // These two have the name in the request's path, where it must not lead to another of the host's addresses.
    if (["google", "azure"].includes(choice.provider) && /\.\.|[?#%\\\s]/.test(choice.name)) {
      throw new CurfewError(`${JSON.stringify(clip(choice.name, 100))} cannot name a model of ${choice.provider}.`);
    }
    const settings = this.#settings.providers[choice.provider] ?? {};
    const provider = choice.provider === "copilot" ? ENDPOINT_TYPES[settings.type ?? "openai"] : choice.provider;
    if (choice.provider === "copilot" && settings.baseUrl === undefined) {
      this.#copilot ??= import("../copilot/index.js").then(({ openCopilot }) => openCopilot(this.#env));
      return (await this.#copilot).connect(target);
    }
    return connectEndpoint(endpointFor(provider, settings, this.#env, choice.name), target);
  }

  #paceOf(id: string, { provider }: Choice): Pace {
    const { providers, requestsPerMinute } = this.#settings;
    const endpoint = provider === "custom" ? undefined : providers[provider];
    const key = JSON.stringify([id, endpoint?.baseUrl, endpoint?.apiKey, requestsPerMinute]);
    const pace = this.#paces.get(key) ?? new Pace(requestsPerMinute);
    this.#paces.set(key, pace);
    return pace;
  }

  async #create(id: string, choice: Choice): Promise<Model> {
    const { temperature, maxTokens, timeoutSeconds } = this.#settings;
    const { name } = choice;
    const warn = (message: string) => this.#warn(`${id}: ${message}`);
    const { wire, levels, listing } = await this.#connect(choice, {
      id,
      name,
      temperature,
      maxTokens,
      warn,
    });
    return createModel({
      id,
      wire,

      timeoutSeconds,
      pace: this.#paceOf(id, choice),
      tariff: new Tariff(listing, [id, name, listing.name], this.#settings),
      fitEffort: effortFitter(id, levels, this.#warn),
      secrets: this.secrets(),
    });
  }
}
