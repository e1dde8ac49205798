// One reply from the Copilot runtime. Left alone it would retry, answer bad calls itself and ask the model again, all
// unseen by the guards. So its first request to the model is sent on, and no other.

import { EventEmitter, once } from "node:events";
import type { SessionEvent } from "@github/copilot-sdk";
import type { ToolCall } from "../../../src/core/stored/index.js";
import { settlesWithin } from "../../../src/system/wait.js";
import { finishOf, type WireReply, type WireRequest } from "../connection.js";
import { endedEarly, KnownFault } from "../faults.js";
import { relay } from "../http.js";
import { withoutThinking } from "../thinking.js";
import { tokensFrom } from "../usage.js";
import type { Kept } from "./event-log.js";
import { refusal } from "./runtime.js";

type DataOf<Type> = Extract<SessionEvent, { type: Type }>["data"];

/** A failure that the runtime reports, with the fields that `classify` reads. */
function errorOf(message: string | undefined, data: DataOf<"model.call_failure" | "session.error">) {
  return { message, statusCode: data.statusCode, type: data.errorType, code: data.errorCode };
}

/** These headers describe the runtime's own connection, and its body as it wrote it. */
const HOP_HEADERS = ["accept-encoding", "connection", "content-length", "transfer-encoding"];

const START_MS = 2000;

export class SdkTurn {
  #mayRequest = true;
  #refused = false;
  #usage: DataOf<"assistant.usage"> | undefined;
  readonly #chunks: DataOf<"assistant.message">[] = [];
  readonly #prefixes: string[] = [];
  /** By call id, as the model wrote them. The runtime's own copy is emptied if they are not JSON. */
  readonly #args = new Map<string, string>();
  #streamed = "";
  readonly #events = new EventEmitter();
  readonly #started = once(this.#events, "start");

  constructor(
    private readonly id: string,
    private readonly request: WireRequest,
    private readonly succeed: (reply: WireReply) => void,
    private readonly reject: (error: unknown) => void,
  ) {}

  fail = (error: unknown): void => {
    this.#mayRequest = false;
    this.reject(error);
  };

  async gate(request: Request): Promise<Response> {
    // The event that tells of a truncation comes before that of the call's start, but the request can overtake both.
    await settlesWithin(this.#started, START_MS);
    if (!this.#mayRequest) {
      // A request can overtake the events of the reply before it. So the turn ends on the event that tells of this refusal.
      this.#refused = true;
      return refusal();
    }
    this.#mayRequest = false;
    try {
      const headers = Object.fromEntries([...request.headers].filter(([name]) => !HOP_HEADERS.includes(name)));
      const body = await request.text();
      const { signal, onActivity } = this.request;
      return await relay({ url: new URL(request.url), headers, body, signal, onActivity, onCut: this.fail });
    } catch (error) {
      this.fail(error);
      return refusal();
    }
  }

  onEvent({ type, data }: SessionEvent): void {
    // The SDK's types lack this one.
    if (String(type) === "model.call_start") this.#events.emit("start");
    switch (type) {
      case "user.message": {
        const sent = data.transformedContent ?? "";
        this.#prefixes.push(sent.endsWith(data.content) ? sent.slice(0, -data.content.length) : "");
        break;
      }
      case "assistant.message_delta":
        this.#streamed += data.deltaContent;
        this.request.onText?.(data.deltaContent);
        this.request.onWritten(data.deltaContent);
        break;
      case "assistant.reasoning_delta":
        this.request.onWritten(data.deltaContent);
        break;
      case "assistant.tool_call_delta":
        this.#args.set(data.toolCallId, (this.#args.get(data.toolCallId) ?? "") + data.inputDelta);
        this.request.onWritten(data.inputDelta);
        break;
      case "assistant.message":
      case "assistant.usage":
        if (type === "assistant.usage") this.#usage = data;
        else this.#chunks.push(data);
        if (this.#usage && this.#chunks.length >= (this.#chunks[0]?.chunkCount ?? 1)) this.#end(endedEarly());
        break;
      case "session.truncation":
        this.fail(new KnownFault("overflow", "the conversation is longer than Copilot allows for this model"));
        break;
      case "model.call_failure":
        if (this.#refused) this.#end(endedEarly());
        else this.fail(errorOf(data.errorMessage, data));
        break;
      case "session.error":
        this.#end(this.#refused ? endedEarly() : errorOf(data.message, data));
        break;
      case "session.idle":
        this.#end(endedEarly());
    }
  }

  #calls(): ToolCall[] {
    const requests = this.#chunks.flatMap((chunk) => chunk.toolRequests ?? []);
    return requests.map(({ toolCallId: id, name, arguments: args = {} }) => {
      const alone = requests.filter((other) => other.toolCallId === id).length === 1;
      const written = (alone && this.#args.get(id)) || (typeof args === "string" ? args : JSON.stringify(args));
      return { id, tool: name, args: written };
    });
  }

  /** Settles with the reply if the model has finished one, and with `fault` if not. */
  #end(fault: unknown): void {
    const usage = this.#usage;
    if (!usage && this.#chunks.length === 0) return void this.fail(fault);
    const text = withoutThinking(this.#chunks.map((chunk) => chunk.content).join("") || this.#streamed);
    const native: Kept = { copilot: this.id, prefixes: this.#prefixes };
    const { inputTokens: input, outputTokens: output, cacheReadTokens: read, cacheWriteTokens: written } = usage ?? {};
    this.succeed({
      message: { role: "assistant", text, calls: this.#calls(), native },
      ...finishOf(usage?.contentFilterTriggered ? "content_filter" : (usage?.finishReason ?? "")),
      tokens: tokensFrom({ input, output, read, written }),
    });
  }
}
