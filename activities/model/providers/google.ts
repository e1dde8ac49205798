import type { Effort } from "../../../src/core/stored/index.js";
import { THREE_LEVELS, versionOf } from "../connection.js";
import { checkNameForPath, endpointFor, type HttpProvider } from "../endpoint.js";
import { type PackageApi, packageConnection } from "../wires/ai-sdk.js";

/** For models before Gemini 3, which are told no level. */
const BUDGETS: Partial<Record<Effort, number>> = { low: 1024, medium: 8192, high: 24_576 };

const geminiVersion = (name: string) => versionOf(name, /gemini-(\d+)(?:\.(\d+))?/) ?? Infinity;

export function geminiLevels(name: string): readonly Effort[] {
  if (geminiVersion(name) < 205 || name.includes("gemma")) return [];
  return name.includes("gemini-3-pro") ? ["low", "high"] : THREE_LEVELS;
}

export const geminiApi: PackageApi = {
  format: "gemini",
  load: async () => (await import("@ai-sdk/google")).createGoogleGenerativeAI,
  levels: geminiLevels,
  tune: (options, name, { effort }) => ({
    ...options,
    providerOptions: effort && {
      google: {
        thinkingConfig: geminiVersion(name) >= 300 ? { thinkingLevel: effort } : { thinkingBudget: BUDGETS[effort] },
      },
    },
  }),
};

export const google: HttpProvider = {
  name: "google",
  url: "https://generativelanguage.googleapis.com/v1beta",
  host: /^generativelanguage\.googleapis\.com$/,
  urlVariable: "GOOGLE_GEMINI_BASE_URL",
  keyVariables: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"],
  keyHeader: "x-goog-api-key",
  async connect(target) {
    checkNameForPath(target, "google");
    const endpoint = endpointFor(google, target);
    // Google's own client takes an address without the version, and the AI SDK takes one with it.
    if (!/\/v1\w*(\/|$)/.test(new URL(endpoint.baseUrl).pathname)) endpoint.baseUrl += "/v1beta";
    return packageConnection(geminiApi, "google", endpoint, target);
  },
};
