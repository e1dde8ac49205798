// What each provider's AI SDK package has to be told for effort and for its prompt cache.
import type { JSONObject, LanguageModelV3Message } from "@ai-sdk/provider";
import { hash } from "../../src/core/hash.js";
import type { Effort } from "../../src/core/plan.js";
import type { CallOptions } from "./ai-sdk.js";
import {
  claudeAdapts,
  claudeBindsThinking,
  claudeLevels,
  geminiHasLevels,
  geminiLevels,
  openAiLevels,
} from "./effort.js";
import type { Format } from "./endpoints.js";
import type { ModelRequest } from "./types.js";

export interface Tuning {
  levels(name: string): readonly Effort[];
  tune(options: CallOptions, name: string, request: ModelRequest): CallOptions;
}

const responses: Tuning = {
  levels: openAiLevels,
  tune: (options, _name, { effort, conversation }) => ({
    ...options,
    // Left unsaid, the API makes a schema strict, and with that every optional argument required.
    tools: options.tools?.map((tool) => ({ ...tool, strict: false })),
    providerOptions: {
      openai: {
        store: false,
        promptCacheKey: conversation && hash(conversation),
        // The package goes by the model's name, which says nothing if it is a deployment's.
        ...(effort && { reasoningEffort: effort, forceReasoning: true }),
      },
    },
  }),
};

const CLAUDE_BUDGETS: Record<Effort, number> = { low: 2048, medium: 8192, high: 16_384, xhigh: 24_576, max: 30_720 };
const CLAUDE_MAX_TOKENS = 8192;
/** Thinking at a level has no budget of its own, and counts against the reply's limit. */
const CLAUDE_MAX_TOKENS_WITH_THINKING = 32_000;

/**
 * Marks where the cache may end: the system prompt, which sessions share; this request's end; and the last request's
 * end, because the provider looks only twenty blocks back for it.
 */
function withCacheMarks(prompt: LanguageModelV3Message[]): LanguageModelV3Message[] {
  const lastEnd = prompt.findLastIndex((message) => message.role === "assistant") - 1;
  const providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } };
  return prompt.map((message, index) =>
    message.role === "system" || index === lastEnd || index === prompt.length - 1
      ? { ...message, providerOptions }
      : message,
  );
}

function claudeThinking(name: string, effort: Effort | undefined): JSONObject {
  if (claudeBindsThinking(name)) {
    return { effort, thinking: { type: "adaptive", blockBinding: { prefixMismatchBehavior: "drop_block" } } };
  }
  if (!effort) return {};
  if (claudeAdapts(name)) return { effort, thinking: { type: "adaptive" } };
  return { thinking: { type: "enabled", budgetTokens: CLAUDE_BUDGETS[effort] } };
}

const messages: Tuning = {
  levels: claudeLevels,
  tune: (options, name, { effort, conversation }) => ({
    ...options,
    // Writing to the cache costs extra, and nothing would read what a one-off wrote.
    prompt: conversation === undefined ? options.prompt : withCacheMarks(options.prompt),
    maxOutputTokens:
      options.maxOutputTokens ?? (claudeAdapts(name) ? CLAUDE_MAX_TOKENS_WITH_THINKING : CLAUDE_MAX_TOKENS),
    providerOptions: { anthropic: claudeThinking(name, effort) },
  }),
};

const GEMINI_BUDGETS: Partial<Record<Effort, number>> = { low: 1024, medium: 8192, high: 24_576 };

const gemini: Tuning = {
  levels: geminiLevels,
  tune: (options, name, { effort }) => ({
    ...options,
    // The package passes over an error within a stream, which then shows only in the raw chunk.
    includeRawChunks: true,
    providerOptions: effort && {
      google: {
        thinkingConfig: geminiHasLevels(name) ? { thinkingLevel: effort } : { thinkingBudget: GEMINI_BUDGETS[effort] },
      },
    },
  }),
};

const chat: Tuning = {
  levels: openAiLevels,
  tune: (options, _name, { effort }) => ({
    ...options,
    providerOptions: effort && { openai: { reasoningEffort: effort } },
  }),
};

export const TUNINGS: Record<Format, Tuning> = { responses, messages, gemini, completions: chat };
