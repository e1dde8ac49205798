// Curfew's messages as an AI SDK prompt. Versions 2 to 4 of its specification agree on all that is used here, but for files.
import type {
  LanguageModelV3Message,
  LanguageModelV3ToolResultOutput,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import { isPdf, mediaTypeOf } from "../../../src/core/attachments.js";
import { cached } from "../../../src/core/cached.js";
import { fieldsIn } from "../../../src/core/json.js";
import type { AssistantMessage, Message, ToolCall, ToolMessage } from "../../../src/core/stored/index.js";
import { PDF_NAME, sendableArguments, sendableText } from "../sendable.js";

/**
 * One part of a reply, in the order that it came, with what the provider attached to it. Texts and calls are
 * only pointed at, since the message holds them and a history should not hold them twice.
 */
export type Block = { meta?: SharedV3ProviderOptions } & (
  | { type: "reasoning"; text: string }
  | { type: "text"; length: number }
  | { type: "call" }
);

export interface PromptStyle {
  /** Marks the blocks that this model left in `native`. Those of any other are not sent. */
  owner: string;
  toolName(name: string): string;
  callId(id: string): string;
  /** Version 4 wants a file's data within an object that says what it is. */
  tagsData?: boolean;
}

type AssistantPart = Extract<LanguageModelV3Message, { role: "assistant" }>["content"][number];

function assistantParts(message: AssistantMessage, style: PromptStyle): AssistantPart[] {
  const kept = fieldsIn(message.native);
  const blocks = kept.owner === style.owner ? (kept.blocks as Block[]) : [];
  const lastText = blocks.findLast((block) => block.type === "text");
  const calls = [...message.calls];
  const callPart = (call: ToolCall) => ({
    type: "tool-call" as const,
    toolCallId: style.callId(call.id),
    toolName: style.toolName(call.tool),
    input: sendableArguments(call.args),
  });
  let rest = message.text;
  const parts = blocks.flatMap((block): AssistantPart[] => {
    const options = block.meta && { providerOptions: block.meta };
    if (block.type === "reasoning") return [{ type: "reasoning", text: block.text, ...options }];
    if (block.type === "call") return calls.splice(0, 1).map((call) => ({ ...callPart(call), ...options }));
    // The text may have been edited since, so the last block takes whatever is left.
    const text = block === lastText ? rest : rest.slice(0, block.length);
    rest = rest.slice(text.length);
    return /\S/.test(text) ? [{ type: "text", text: text.toWellFormed(), ...options }] : [];
  });
  if (/\S/.test(rest)) parts.push({ type: "text", text: rest.toWellFormed() });
  parts.push(...calls.map(callPart));
  // Providers refuse a message that is empty or ends in thinking.
  if ((parts.at(-1)?.type ?? "reasoning") === "reasoning") parts.push({ type: "text", text: sendableText("") });
  return parts;
}

const fileOf = (data: string) => ({
  data,
  mediaType: mediaTypeOf(data) ?? "",
  ...(isPdf(data) && { filename: PDF_NAME }),
});

function outputOf({ text, error, attachments }: ToolMessage): LanguageModelV3ToolResultOutput {
  if (!attachments) return { type: error ? "error-text" : "text", value: sendableText(text) };
  const files = attachments.map(
    (data) => ({ type: isPdf(data) ? "file-data" : "image-data", ...fileOf(data) }) as const,
  );
  return { type: "content", value: [{ type: "text", text: sendableText(text) }, ...files] };
}

function convert(message: Message, style: PromptStyle): LanguageModelV3Message {
  switch (message.role) {
    case "user": {
      const files = (message.attachments ?? []).map((data) => ({
        ...fileOf(data),
        type: "file" as const,
        data: style.tagsData ? ({ type: "data", data } as never) : data,
      }));
      return { role: "user", content: [{ type: "text", text: sendableText(message.text) }, ...files] };
    }
    case "assistant":
      return { role: "assistant", content: assistantParts(message, style) };
    case "tool": {
      const output = outputOf(message);
      const [toolCallId, toolName] = [style.callId(message.call), style.toolName(message.tool)];
      return { role: "tool", content: [{ type: "tool-result", toolCallId, toolName, output }] };
    }
  }
}

export function promptWriter(style: PromptStyle) {
  const converted = cached((message: Message) => convert(message, style));
  return (system: string | undefined, messages: readonly Message[]): LanguageModelV3Message[] => {
    const prompt: LanguageModelV3Message[] = system?.trim() ? [{ role: "system", content: system.toWellFormed() }] : [];
    for (const message of messages) {
      const [last, next] = [prompt.at(-1), converted(message)];
      // Gemini wants all the results of one reply in one message.
      if (last?.role === "tool" && next.role === "tool") {
        prompt[prompt.length - 1] = { role: "tool", content: [...last.content, ...next.content] };
      } else prompt.push(next);
    }
    return prompt;
  };
}
