// Calls an AI SDK model's `doStream` directly: `streamText` would check the whole prompt again on every turn.
import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { type PromptStyle, promptWriter } from "./ai-prompt.js";
import { AiReply, type StreamPart } from "./ai-reply.js";
import { offeredName, sendableSchema } from "./sendable.js";
import type { Wire, WireRequest } from "./wire.js";

/** A language model of any AI SDK provider. It is described by its shape, so that no version of `ai` is needed. */
export interface AiSdkModel {
  readonly specificationVersion: "v2" | "v3" | "v4";
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<{ stream: object }>;
}

export type CallOptions = LanguageModelV3CallOptions & {
  /** Version 4's setting for effort. */
  reasoning?: string;
};

export interface AiSdkWireOptions extends PromptStyle {
  /** The model for one request, so that its `fetch` can report to that request. */
  model(request: WireRequest): AiSdkModel;
  /** Adds what is particular to the provider. */
  tune(options: CallOptions, request: WireRequest): CallOptions;
  warn(message: string): void;
}

function warnOfIgnored(part: StreamPart, wire: AiSdkWireOptions): void {
  if (part.type !== "stream-start") return;
  for (const warning of part.warnings ?? []) {
    if (warning.type === "unsupported") wire.warn(warning.details ?? `${warning.feature} is not supported.`);
  }
}

export function aiSdkWire(wire: AiSdkWireOptions): Wire {
  const writePrompt = promptWriter(wire);
  return async (request) => {
    const tools = request.tools.map(({ name, description, schema }) => ({
      type: "function" as const,
      name: wire.toolName(name),
      description,
      inputSchema: sendableSchema(schema),
    }));
    const options: CallOptions = {
      prompt: writePrompt(request.system, request.messages),
      abortSignal: request.signal,
      ...(tools.length > 0 && { tools, toolChoice: { type: "auto" } }),
    };
    const { stream } = await wire.model(request).doStream(wire.tune(options, request) as never);
    const reply = new AiReply(request.onText);
    for await (const part of stream as AsyncIterable<StreamPart>) {
      request.signal.throwIfAborted();
      request.onActivity();
      warnOfIgnored(part, wire);
      reply.add(part);
    }
    const finished = reply.finish(wire.owner);
    for (const call of finished.message.calls) call.tool = offeredName(call.tool, request.tools);
    return finished;
  };
}
