// Where a provider is and how to prove who we are, from a file's settings and the environment.
import { CurfewError } from "../../src/core/errors.js";
import type { ProviderName, ProviderSettings } from "../../src/core/served.js";

export type HttpProvider = Exclude<ProviderName, "copilot">;
export type Format = "completions" | "responses" | "messages" | "gemini";

export interface Endpoint {
  provider: HttpProvider;
  format: Format;
  /** What the format's own path is added to. */
  baseUrl: string;
  /** Empty, or it starts with a question mark. */
  query: string;
  /** With names in lower case. The key is among them. */
  headers: Record<string, string>;
  /** It is the provider's own service, so what is known of the provider's models holds. */
  official: boolean;
}

interface Conventions {
  url?: string;
  host: RegExp;
  urlVariables: string[];
  keyVariables: string[];
  tokenVariables: string[];
  keyHeader?: string;
  /** Headers, and the variables that give them. */
  ambientHeaders?: Record<string, string>;
}

const CONVENTIONS: Record<HttpProvider, Conventions> = {
  openai: {
    url: "https://api.openai.com/v1",
    host: /(^|\.)api\.openai\.com$/,
    urlVariables: ["OPENAI_BASE_URL"],
    keyVariables: ["OPENAI_API_KEY"],
    tokenVariables: [],
    ambientHeaders: { "openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID" },
  },
  claude: {
    url: "https://api.anthropic.com/v1",
    host: /^api\.anthropic\.com$/,
    urlVariables: ["ANTHROPIC_BASE_URL"],
    keyVariables: ["ANTHROPIC_API_KEY"],
    tokenVariables: ["ANTHROPIC_AUTH_TOKEN"],
    keyHeader: "x-api-key",
  },
  google: {
    url: "https://generativelanguage.googleapis.com/v1beta",
    host: /^generativelanguage\.googleapis\.com$/,
    urlVariables: ["GOOGLE_GEMINI_BASE_URL"],
    keyVariables: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"],
    tokenVariables: [],
    keyHeader: "x-goog-api-key",
  },
  azure: {
    host: /\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$/,
    urlVariables: ["AZURE_OPENAI_ENDPOINT"],
    keyVariables: ["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
    tokenVariables: ["AZURE_OPENAI_AD_TOKEN"],
    keyHeader: "api-key",
  },
};

/** The variables that may hold a provider's key or token. */
export function credentialVariables(provider: HttpProvider): string[] {
  return [...CONVENTIONS[provider].keyVariables, ...CONVENTIONS[provider].tokenVariables];
}

/** The first of `variables` that is set and not blank. */
export function firstSet(env: NodeJS.ProcessEnv, variables: readonly string[]): string | undefined {
  return variables.map((name) => env[name]?.trim()).find(Boolean);
}

/** The keys, tokens and passwords within a provider's settings. */
export function secretsIn({ apiKey, bearerToken, headers = {}, baseUrl = "" }: ProviderSettings): string[] {
  const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined;
  const named = [...Object.entries(headers), ...(url?.searchParams ?? [])]
    .filter(([name]) => /auth|key|token|secret|password|cookie|^sig/i.test(name))
    .map(([, value]) => value.replace(/^(Bearer|Basic) /i, ""));
  return [apiKey, bearerToken, url?.password, ...named].flatMap((secret) => secret?.trim() || []);
}

function addressOf(provider: HttpProvider, settings: ProviderSettings, env: NodeJS.ProcessEnv): URL {
  const { url, urlVariables } = CONVENTIONS[provider];
  const text = settings.baseUrl ?? firstSet(env, urlVariables) ?? url;
  if (text === undefined) {
    throw new CurfewError(`The ${provider} provider has no address. Set ${urlVariables[0]}, or give it a base_url.`);
  }
  if (URL.canParse(text) && /^https?:$/.test(new URL(text).protocol)) return new URL(text);
  const source = settings.baseUrl === undefined ? urlVariables[0] : `The base_url of the ${provider} provider`;
  throw new CurfewError(`${source} is not an address that starts with http:// or https://.`);
}

function headersOf(provider: HttpProvider, settings: ProviderSettings, env: NodeJS.ProcessEnv): Record<string, string> {
  const { keyVariables, tokenVariables, keyHeader, ambientHeaders = {} } = CONVENTIONS[provider];
  // Otherwise running somebody's file could hand them the user's key.
  const ambient = settings.baseUrl !== undefined || settings.apiKey || settings.bearerToken ? {} : env;
  const key = settings.apiKey?.trim() || firstSet(ambient, keyVariables);
  const token = settings.bearerToken?.trim() || firstSet(ambient, tokenVariables);
  const headers: Record<string, string> = {};
  for (const [name, variable] of Object.entries(ambientHeaders)) {
    const value = firstSet(ambient, [variable]);
    if (value) headers[name] = value;
  }
  if (token || (key && !keyHeader)) headers.authorization = `Bearer ${token ?? key}`;
  else if (key && keyHeader) headers[keyHeader] = key;
  for (const [name, value] of Object.entries(settings.headers ?? {})) headers[name.toLowerCase()] = value;
  return headers;
}

function missingKey(provider: HttpProvider, settings: ProviderSettings): CurfewError {
  const variable = CONVENTIONS[provider].keyVariables[0];
  const advice =
    settings.baseUrl === undefined
      ? `Set ${variable}, or give the provider an api_key.`
      : `${variable} is never sent to a base_url, so give the provider an api_key, such as "\${${variable}}".`;
  return new CurfewError(`The ${provider} provider has no key. ${advice}`);
}

function formatOf(provider: HttpProvider, settings: ProviderSettings, official: boolean): Format {
  if (provider === "claude") return "messages";
  if (provider === "google") return "gemini";
  return settings.wireApi ?? (provider === "openai" && official ? "responses" : "completions");
}

/** Azure has a path with no version, and dated ones, in which Chat Completions names the deployment. */
function azurePath(path: string, format: Format, dated: boolean, model: string): string {
  if (/\/openai\/(v1$|deployments\/)/.test(path)) return path;
  const root = `${path.replace(/\/openai$/, "")}/openai`;
  if (!dated) return `${root}/v1`;
  return format === "responses" ? root : `${root}/deployments/${encodeURIComponent(model)}`;
}

export function endpointFor(
  provider: HttpProvider,
  settings: ProviderSettings,
  env: NodeJS.ProcessEnv,
  model: string,
): Endpoint {
  const url = addressOf(provider, settings, env);
  const { host, keyHeader = "authorization" } = CONVENTIONS[provider];
  const official = host.test(url.hostname);
  const headers = headersOf(provider, settings, env);
  if (official && !headers.authorization && !headers[keyHeader]) throw missingKey(provider, settings);
  const format = formatOf(provider, settings, official);

  let path = url.pathname.replace(/\/+$/, "");
  // These providers' own clients take an address without the version, and the AI SDK takes one with it.
  if (provider === "claude" && !path.endsWith("/v1")) path += "/v1";
  if (provider === "google" && !/\/v1\w*(\/|$)/.test(path)) path += "/v1beta";
  if (provider === "azure") {
    const version = settings.apiVersion ?? firstSet(env, ["AZURE_OPENAI_API_VERSION", "OPENAI_API_VERSION"]);
    if (version && !path.endsWith("/openai/v1")) url.searchParams.set("api-version", version);
    path = azurePath(path, format, /^\d{4}-/.test(url.searchParams.get("api-version") ?? ""), model);
  }
  const query = url.search;
  url.search = url.hash = "";
  return { provider, format, baseUrl: new URL("/", url).href.slice(0, -1) + path, query, headers, official };
}
