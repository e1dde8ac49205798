// Where a provider is and how to prove who we are, from a file's settings and the environment.
import { unescape as decode } from "node:querystring";
import { CurfewError } from "../../src/core/errors.js";
import { SCHEME, secretsInSettings, textOf } from "../../src/core/secrets.js";
import { clip } from "../../src/core/text.js";
import type { ProviderSettings } from "../../src/settings/shared.js";
import type { ModelTarget, Provider } from "./connection.js";

export interface Endpoint {
  /** What the format's own path is added to, with no slash at its end. */
  baseUrl: string;
  /** Empty, or starting with a question mark. */
  query: string;
  /** With names in lower case. The key is among them. */
  headers: Record<string, string>;
  /** The address is the provider's own service, so what is known of the provider's models holds. */
  official: boolean;
}

/** A provider that is called at an address, with the conventions by which its users set it up. */
export interface HttpProvider extends Provider {
  name: string;
  url?: string;
  host: RegExp;
  urlVariable: string;
  keyHeader?: string;
  /** Headers, and the variables that give them. */
  ambientHeaders?: Record<string, string>;
  /** Whether the provider may fetch a token of the user's for this endpoint, which then needs no key. */
  signsIn?(endpoint: Endpoint, target: ModelTarget): boolean;
}

/** The first of `variables` that is set and not blank. */
export function firstSet(env: NodeJS.ProcessEnv, variables: readonly string[]): string | undefined {
  return variables.map((name) => env[name]?.trim()).find(Boolean);
}

/** The keys, tokens and passwords within a provider's settings. */
export function secretsIn({ apiKey, bearerToken, headers, baseUrl: url }: ProviderSettings): string[] {
  const within = new Set(secretsInSettings({ url, headers }).map((secret) => textOf(secret).replace(SCHEME, "")));
  return [apiKey, bearerToken, ...within].flatMap((secret) => secret?.trim() || []);
}

/** For a provider that has the model's name in the request's path, where it must not lead to another address. */
export function checkNameForPath({ name }: ModelTarget, provider: string): void {
  if (!/\.\.|[?#%\\\s]/.test(name)) return;
  throw new CurfewError(`${JSON.stringify(clip(name, 100))} cannot name a model of ${provider}.`);
}

function addressOf({ name, url, urlVariable }: HttpProvider, { settings, env }: ModelTarget): URL {
  const text = settings.baseUrl ?? firstSet(env, [urlVariable]) ?? url;
  if (text === undefined)
    throw new CurfewError(`The ${name} provider has no address. Set ${urlVariable}, or give it a base_url.`);
  if (URL.canParse(text) && /^https?:$/.test(new URL(text).protocol)) return new URL(text);
  const source = settings.baseUrl === undefined ? urlVariable : `The base_url of the ${name} provider`;
  throw new CurfewError(`${source} is not an address that starts with http:// or https://.`);
}

function headersOf(provider: HttpProvider, { settings, env }: ModelTarget, url: URL): Record<string, string> {
  const { keyVariables, tokenVariables = [], keyHeader, ambientHeaders = {} } = provider;
  // Otherwise running somebody's file could hand them the user's key.
  const ambient = settings.baseUrl !== undefined || settings.apiKey || settings.bearerToken ? {} : env;
  const key = settings.apiKey?.trim() || firstSet(ambient, keyVariables);
  const token = settings.bearerToken?.trim() || firstSet(ambient, tokenVariables);
  const headers: Record<string, string> = {};
  for (const [name, variable] of Object.entries(ambientHeaders)) {
    const value = firstSet(ambient, [variable]);
    if (value) headers[name] = value;
  }
  if (url.username || url.password)
    headers.authorization = `Basic ${Buffer.from(decode(`${url.username}:${url.password}`)).toString("base64")}`;
  if (token || (key && !keyHeader)) headers.authorization = `Bearer ${token ?? key}`;
  else if (key && keyHeader) headers[keyHeader] = key;
  for (const [name, value] of Object.entries(settings.headers ?? {})) headers[name.toLowerCase()] = value;
  return headers;
}

export function endpointFor(provider: HttpProvider, target: ModelTarget): Endpoint {
  const url = addressOf(provider, target);
  const { name, host, keyVariables, keyHeader = "authorization" } = provider;
  const official = host.test(url.hostname);
  const headers = headersOf(provider, target, url);
  const endpoint = { baseUrl: url.origin + url.pathname.replace(/\/+$/, ""), query: url.search, headers, official };
  if (!official || headers.authorization || headers[keyHeader] || provider.signsIn?.(endpoint, target)) return endpoint;
  const [variable] = keyVariables;
  const advice =
    target.settings.baseUrl === undefined
      ? `Set ${variable}, or give the provider an api_key.`
      : `${variable} is never sent to a base_url, so give the provider an api_key, such as "\${${variable}}".`;
  throw new CurfewError(`The ${name} provider has no key. ${advice}`);
}

export function headersWith({ headers }: Endpoint, token: string | undefined): Record<string, string> {
  return token ? { ...headers, authorization: `Bearer ${token}` } : headers;
}
