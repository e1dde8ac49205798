import { getOrAdd, getOrTry } from "../../src/core/cached.js";
import { CurfewError } from "../../src/core/errors.js";
import type { Setup } from "../../src/core/stored/transcript.js";
import { didYouMean } from "../../src/core/text.js";
import type { AiSdkModel, ModelSettings, Price, ProviderName } from "../../src/settings/served.js";
import { PROVIDERS, providerNamed } from "../../src/settings/served.js";
import type { Secrets } from "../common/secrets.js";
import { Availability } from "./availability.js";
import type { Provider } from "./connection.js";
import { firstSet, secretsIn } from "./endpoint.js";
import { createModel } from "./model.js";
import { Pace } from "./pace.js";
import { type PriceListing, tariffOf } from "./prices.js";
import { azure } from "./providers/azure.js";
import { claude } from "./providers/claude.js";
import { createCopilot } from "./providers/copilot.js";
import { connectCustom } from "./providers/custom.js";
import { google } from "./providers/google.js";
import { openai } from "./providers/openai.js";
import type { Model, Tariff } from "./types.js";

/** The providers that a key alone sets up, in the order in which a key is looked for. */
const KEYED = { openai, claude, google, azure };

/** The model of each provider when none is named. Each must be in the price table, or no budget would hold. */
export const DEFAULT_MODELS: Readonly<Record<ProviderName, string>> = {
  openai: "gpt-5.6-terra",
  claude: "claude-sonnet-5-5",
  google: "gemini-3.8-flash",
  azure: "gpt-5.6-terra",
  // GitHub retires a model sooner than its maker does, and its cheapest paid plan has only some.
  copilot: "claude-sonnet-5.5",
};

/** The keys and tokens that `env` holds for a provider. */
const credentialsIn = (env: NodeJS.ProcessEnv, { keyVariables, tokenVariables = [] }: Provider): string[] =>
  [...keyVariables, ...tokenVariables].flatMap((name) => firstSet(env, [name]) ?? []);

/** The settings of a worker that serves no file. */
export function defaultModelSettings(env: NodeJS.ProcessEnv): ModelSettings {
  const [name = "openai"] = Object.entries(KEYED).find(([, provider]) => credentialsIn(env, provider)[0]) ?? [];
  return { provider: knownProvider(name), providers: {}, timeoutSeconds: 600, prices: new Map() };
}

export type ModelRef = Pick<Setup, "provider" | "model">;
type ModelChoice = { provider: ProviderName; name: string; custom?: AiSdkModel };

/** What the `Models` of all a worker's files share. */
export interface ModelsOptions {
  /** The user's own models, by name. */
  customModels: ReadonlyMap<string, AiSdkModel>;
  /** The pace and the outages of each model at each endpoint, so that a 429 holds back the calls of every file. */
  traffic: Map<string, Availability>;
  /** The library's, for the models that the settings give no price for. */
  prices?: ModelSettings["prices"];
  /** Gets every key and token, also one that comes later from signing in. */
  secrets: Secrets;
  warn(message: string): void;
}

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
  readonly #models = new Map<string, Promise<Model>>();
  readonly #providers: Record<ProviderName, Provider> = { ...KEYED, copilot: createCopilot() };
  readonly #listings = new Map<string, PriceListing>();

  constructor(
    readonly settings: ModelSettings,
    private readonly options: ModelsOptions,
    private readonly env = process.env,
  ) {
    options.secrets.add(this.secrets());
  }

  /** Rejects with a `CurfewError` if the model cannot be called as things are set up. */
  async resolve({ provider: word, model }: ModelRef): Promise<Model> {
    const { provider: standard, defaultModel } = this.settings;
    const provider = word ? knownProvider(word) : standard;
    const name = model || (provider === standard && defaultModel) || DEFAULT_MODELS[provider];
    const custom = word && model ? undefined : this.options.customModels.get(name);
    const [, prefix = "", rest = ""] = (!custom && !word && model && /^([^/]+)\/(.+)$/.exec(model)) || [];
    const named = providerNamed(prefix);
    const choice = named ? { provider: named, name: rest } : { provider, name, custom };
    const id = `${custom ? "custom" : choice.provider}/${choice.name}`;
    return getOrTry(this.#models, id, () => this.#create(id, choice));
  }

  /** Every key or token that might be sent. */
  secrets(): string[] {
    const ambient = Object.values(this.#providers).flatMap((provider) => credentialsIn(this.env, provider));
    return [...new Set([...ambient, ...Object.values(this.settings.providers).flatMap(secretsIn)])];
  }

  async close(): Promise<void> {
    await Promise.all(Object.values(this.#providers).map((provider) => provider.close?.()));
  }

  /** The prices of a model that a coding agent has called. `asked` is the session's own name for its model. */
  tariff(called: string | undefined, asked?: string): Tariff {
    const written = called ?? asked ?? "";
    // Agents add a window's size, and clouds a region and a version.
    const name = written.replace(/^.*\/|^(\w+\.)*anthropic\.|\[\w+]$|(-v\d+:\d+|@\d+)$/g, "");
    const listing = getOrAdd(this.#listings, name, () => ({ name, sellers: [] }));
    return tariffOf(listing, this.#priceOf(asked?.includes(name) ? asked : "", written, name));
  }

  /** The price that the user has given under one of a model's `names`. A file's wins over the library's. */
  #priceOf(...names: string[]): Price | undefined {
    const tables = [this.settings.prices, this.options.prices];
    return tables.flatMap((each) => names.map((key) => each?.get(key))).find(Boolean);
  }

  /** What the worker has seen of a model, or of a coding agent. `account` is what tells two of one id apart. */
  availabilityOf(id: string, ...account: unknown[]): Availability {
    const { requestsPerMinute } = this.settings;
    const key = JSON.stringify([id, account, requestsPerMinute]);
    return getOrAdd(this.options.traffic, key, () => new Availability(new Pace(requestsPerMinute)));
  }

  async #create(id: string, { provider, name, custom }: ModelChoice): Promise<Model> {
    const { settings, options } = this;
    const warned = new Set<string>();
    const warn = (text: string) => {
      if (!warned.has(text)) options.warn(`${id}: ${text}`);
      warned.add(text);
    };
    const secrets = this.secrets();
    const hide = (secret: string) => {
      if (!secrets.includes(secret)) secrets.push(secret);
      options.secrets.add([secret]);
    };
    const endpoint = (!custom && settings.providers[provider]) || {};
    const target = { id, name, settings: endpoint, env: this.env, hide };
    const connection = custom ? connectCustom(custom, name) : await this.#providers[provider].connect(target);
    const [{ listing }, availability] = [connection, this.availabilityOf(id, endpoint.baseUrl, endpoint.apiKey)];
    const tariff = tariffOf(listing, this.#priceOf(id, name, listing.name), settings.contextWindow);
    return createModel(id, connection, { settings, tariff, availability, secrets, warn });
  }
}
