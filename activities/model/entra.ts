// Signing in to Microsoft Entra through Azure's own library, since a token lasts little more than an hour.
import type { AccessToken, TokenCredential } from "@azure/identity";
import { lazily } from "../../src/core/cached.js";
import { CurfewError, messageOf } from "../../src/core/errors.js";
import { untilAborted } from "../../src/system/wait.js";
import type { ModelTarget, Wire } from "./connection.js";
import type { Endpoint } from "./endpoint.js";
import { HttpError } from "./faults.js";
import { loadOptional } from "./optional.js";

/** The library and `az` hand out the token that they hold until its last five minutes. */
const RENEW_MS = 4 * 60_000;
const EXPIRED_MS = 10_000;
const TIMEOUT_MS = 30_000;
const OR_KEY = "or use a key: AZURE_OPENAI_API_KEY, or the provider's api_key if it has a base_url";

async function defaultChain(): Promise<TokenCredential> {
  const load = () => import("@azure/identity");
  const { DefaultAzureCredential } = await loadOptional("@azure/identity", load, "Signing in to Azure", OR_KEY);
  try {
    return new DefaultAzureCredential({ processTimeoutInMs: TIMEOUT_MS });
  } catch (error) {
    throw new CurfewError(`Azure's library refuses its settings. ${messageOf(error)}`);
  }
}

/**
 * Gives a token that is still good, and not the `refused` one if there is another. The library's own
 * `getBearerTokenProvider` cannot be told of a refusal, and an early renewal that fails there is an unhandled rejection.
 */
function tokenSource(chain: TokenCredential, scope: string, { hide }: ModelTarget) {
  let held: AccessToken | undefined;
  let renewal: Promise<string> | undefined;
  const renew = async () => {
    const abortSignal = AbortSignal.timeout(TIMEOUT_MS);
    held = (await untilAborted(chain.getToken(scope, { abortSignal }), abortSignal)) as AccessToken;
    hide(held.token);
    return held.token;
  };
  return async (refused?: string): Promise<string> => {
    const leftMs = held && held.token !== refused ? held.expiresOnTimestamp - Date.now() : 0;
    if (held && leftMs > RENEW_MS) return held.token;
    renewal ??= renew().finally(() => {
      renewal = undefined;
    });
    renewal.catch(() => {});
    return held && leftMs > EXPIRED_MS ? held.token : renewal;
  };
}

/**
 * The library does not tell a passing fault from a lasting one. So a failed renewal has the code of a lost address,
 * which is waited out, and a failure before any reply has that of a refused key, which halts a fan-out.
 */
function signInFault(error: unknown, isRenewal: boolean): Error {
  const words = `signing in to Azure failed. Try "az login", ${OR_KEY}. ${messageOf(error)}`;
  return Object.assign(new Error(words), { code: isRenewal ? "EHOSTUNREACH" : "UNAUTHENTICATED" });
}

/** `wire`, which signs in once the server has refused a request, or from the start if Azure is sure to refuse one. */
export async function withEntra(
  wire: Wire,
  { baseUrl, official, headers }: Endpoint,
  target: ModelTarget,
): Promise<Wire> {
  const cloud = official ? new URL(baseUrl).hostname.split(".").at(-1) : "com";
  const scope = `https://${baseUrl.includes("/api/projects/") ? "ai" : "cognitiveservices"}.azure.${cloud}/.default`;
  const source = lazily(async () => tokenSource(await defaultChain(), scope, target));
  let signedIn = official && !headers.authorization;
  if (signedIn) await source();
  let answered = false;
  return async (request) => {
    const isRenewal = answered || request.messages.some(({ role }) => role === "assistant");
    const failed = (error: unknown) => Promise.reject(signInFault(error, isRenewal));
    const send = async (token?: string) => {
      const reply = await wire({ ...request, token });
      answered = true;
      return reply;
    };
    const token = signedIn ? await (await source())().catch(failed) : undefined;
    return send(token).catch(async (error) => {
      if (!(error instanceof HttpError && error.statusCode === 401)) throw error;
      const tokenFor = await source().catch((missing) => {
        throw new HttpError(401, `${messageOf(missing)} The server said: ${error.message}`);
      });
      const next = await tokenFor(token).catch(failed);
      if (next === token) throw error;
      signedIn = true;
      return send(next);
    });
  };
}
