// GitHub Copilot: a plain endpoint if it has a `base_url`, and otherwise GitHub's SDK, which `copilot-sdk/` drives.
import type { Provider } from "../connection.js";
import type { openCopilotSdk } from "../copilot-sdk/index.js";
import { azure } from "./azure.js";
import { claude, claudeLevels } from "./claude.js";
import { geminiLevels } from "./google.js";
import { openAiLevels, openai } from "./openai.js";

const BY_TYPE = { openai, azure, anthropic: claude };

/** Each provider that this makes has its own process of the SDK's, which starts when it is first needed. */
export function createCopilot(): Provider {
  let sdk: ReturnType<typeof openCopilotSdk> | undefined;
  return {
    keyVariables: ["COPILOT_PROVIDER_API_KEY"],
    tokenVariables: ["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "COPILOT_PROVIDER_BEARER_TOKEN"],
    async connect(target) {
      const { name, settings, env } = target;
      if (settings.baseUrl !== undefined) return BY_TYPE[settings.type ?? "openai"].connect(target);
      sdk ??= import("../copilot-sdk/index.js").then((module) => module.openCopilotSdk(env));
      const { send } = await sdk;
      const levels = name.includes("claude") ? claudeLevels : name.includes("gemini") ? geminiLevels : openAiLevels;
      return {
        wire: (request) => send(target, request),
        blind: true,
        levels: levels(name),
        listing: { name, sellers: env.COPILOT_PROVIDER_BASE_URL ? [] : [{ providerId: "github-copilot" }] },
      };
    },
    close: async () => (await sdk?.catch(() => undefined))?.close(),
  };
}
