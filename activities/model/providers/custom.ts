// A user's own model from any AI SDK package. It brings its own key, address and HTTP client.
import { CurfewError } from "../../../src/core/errors.js";
import { EFFORTS } from "../../../src/core/stored/index.js";
import type { AiSdkModel } from "../../../src/settings/served.js";
import type { ModelConnection } from "../connection.js";
import { sendableName } from "../sendable.js";
import { aiSdkWire, type Tuning } from "../wires/ai-sdk.js";
import { messagesApi } from "./claude.js";
import { geminiApi } from "./google.js";
import { chatTuning, responsesApi } from "./openai.js";

function tuningOf({ provider, specificationVersion }: AiSdkModel): Tuning {
  if (provider.includes("anthropic")) return messagesApi;
  if (provider.startsWith("google")) return geminiApi;
  if (provider === "openai.responses") return responsesApi;
  if (provider === "openai.chat") return chatTuning;
  if (specificationVersion !== "v4") return { levels: () => [], tune: (options) => options };
  return { levels: () => EFFORTS, tune: (options, _name, { effort }) => ({ ...options, reasoning: effort }) };
}

export function connectCustom(model: AiSdkModel, name: string): ModelConnection {
  if (!["v2", "v3", "v4"].includes(model?.specificationVersion) || typeof model.doStream !== "function")
    throw new CurfewError(`The model "${name}" is not an AI SDK language model of specification v2, v3 or v4.`);
  const tuning = tuningOf(model);
  const scripted = model.provider === "scripted";
  const wire = aiSdkWire({
    owner: `${model.provider}:${model.modelId}`,
    // A script is written against the tools' own names.
    toolName: scripted ? (tool) => tool : sendableName,
    callId: (id) => id,
    tagsData: model.specificationVersion === "v4",
    model: async () => model,
    tuning,
  });
  const listing = { name: model.modelId, sellers: [{ providerId: model.provider.split(".")[0] }] };
  return { wire, levels: tuning.levels(model.modelId), listing, scripted, attachesToResults: () => scripted };
}
