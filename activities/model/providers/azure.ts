// Azure OpenAI: OpenAI's two APIs at other paths, with a deployment's name for the model.
import type { ModelTarget } from "../connection.js";
import { checkNameForPath, type Endpoint, endpointFor, firstSet, type HttpProvider } from "../endpoint.js";
import { withEntra } from "../entra.js";
import { type Api, connectOpenAi, gptVersion } from "./openai.js";

/**
 * A file may be somebody else's, so its `base_url` gets the user's token only at Azure's own API for models: not in
 * the clear, not at another path, where a project serves its owner's code, and not under another host's name.
 */
function signsIn({ baseUrl, official, headers }: Endpoint, { settings }: ModelTarget): boolean {
  if (headers["api-key"] || !/^Bearer /i.test(headers.authorization ?? "Bearer ")) return false;
  const isModels = /^https:\/\/[^/:]+(\/openai(\/v1|\/deployments\/[\w.-]+)?)?$/.test(baseUrl);
  return settings.baseUrl === undefined || (official && isModels && !headers.host);
}

/** Earlier dated versions have no Responses API. */
const FIRST_WITH_RESPONSES = "2025-03-01";

/** Azure has a path with no version, and dated ones, in which Chat Completions names the deployment. */
export function azureEndpoint(target: ModelTarget, api: Api): Endpoint {
  const endpoint = endpointFor(azure, target);
  const { baseUrl } = endpoint;
  if (baseUrl.endsWith("/openai/v1")) return endpoint;
  const query = new URLSearchParams(endpoint.query);
  const given = target.settings.apiVersion ?? firstSet(target.env, ["AZURE_OPENAI_API_VERSION", "OPENAI_API_VERSION"]);
  if (given) query.set("api-version", given);
  const date = /^\d{4}-\d\d-\d\d/.exec(query.get("api-version") ?? "")?.[0];
  const root = `${baseUrl.replace(/\/openai(\/deployments\/.*)?$/, "")}/openai`;
  const at = (url: string) => ({ ...endpoint, baseUrl: url, query: query.size > 0 ? `?${query}` : "" });
  if (api === "completions" && baseUrl.includes("/openai/deployments/")) return at(baseUrl);
  if (api === "completions" && date) return at(`${root}/deployments/${encodeURIComponent(target.name)}`);
  if (date && date >= FIRST_WITH_RESPONSES) return at(root);
  if (date) query.delete("api-version");
  return at(`${root}/v1`);
}

export const azure: HttpProvider = {
  name: "azure",
  host: /\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$/,
  urlVariable: "AZURE_OPENAI_ENDPOINT",
  keyVariables: ["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
  tokenVariables: ["AZURE_OPENAI_AD_TOKEN"],
  keyHeader: "api-key",
  signsIn,
  async connect(target) {
    checkNameForPath(target, "azure");
    // From GPT-5.4 on, a model that reasons takes tools only over Responses.
    const likely = gptVersion(target.name) >= 504 && !target.name.startsWith("gpt-35") ? "responses" : "completions";
    const connection = connectOpenAi(target, likely, (api) => azureEndpoint(target, api), "azure");
    const endpoint = endpointFor(azure, target);
    if (!signsIn(endpoint, target)) return connection;
    return { ...connection, wire: await withEntra(connection.wire, endpoint, target) };
  },
};
