import type { ProviderName } from "../../src/core/served.js";

/** The model of each provider when none is named. A test holds each to a listed price, and to being in service. */
export const DEFAULT_MODELS: Readonly<Record<ProviderName, string>> = {
  openai: "gpt-5.6-terra",
  claude: "claude-sonnet-4-6",
  google: "gemini-3.5-flash",
  azure: "gpt-5.6-terra",
  copilot: "gpt-5.6-terra",
};
