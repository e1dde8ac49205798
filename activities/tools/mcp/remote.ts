// This file loads the SDK, so it is itself loaded only when needed.
import { STATUS_CODES } from "node:http";
import * as mcp from "@modelcontextprotocol/client";
import { messageOf } from "../../../src/core/errors.js";
import { oneLine } from "../../../src/core/text.js";
import type { McpServer } from "../../../src/settings/shared.js";
import { httpFetch } from "../../../src/system/http.js";
import { unmarkIntegers } from "../../../src/system/long-integers.js";
import { askedWaitMs } from "../../../src/system/retry-after.js";
import { settlesWithin } from "../../../src/system/wait.js";
import { type LinkFault, type McpLink, withMarks } from "./link.js";

const NEVER_CONNECTED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];
const GOODBYE_MS = 1000;

export function remoteLink(server: Extract<McpServer, { url: string }>): McpLink {
  // The SDK's errors leave out the response's headers.
  let askedMs: number | undefined;
  const fetch: typeof httpFetch = async (url, init) => {
    const body = typeof init?.body === "string" ? unmarkIntegers(init.body) : init?.body;
    const response = await httpFetch(url, { ...init, body });
    if (!response.ok && response.status !== 405) askedMs = askedWaitMs(Object.fromEntries(response.headers));
    if (response.status !== 200 || !response.body) return response;
    const lines = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(byLine(withMarks));
    return new Response(lines.pipeThrough(new TextEncoderStream()), response);
  };
  const options = { requestInit: { headers: server.headers }, fetch };
  const url = new URL(server.url);
  const transport: mcp.Transport =
    server.type === "sse" ? new mcp.SSEClientTransport(url, options) : new HttpTransport(url, options);
  // Over SSE the session ends with its stream. Left alone, the stream would reconnect to a session that is not set up.
  transport.onerror = (error) => {
    if (error instanceof mcp.SseError) setImmediate(() => void transport.close());
  };
  return {
    transport,
    explain: (error) => explain(error, server.type === "sse" || transport.sessionId !== undefined, askedMs),
    async close() {
      if (transport instanceof HttpTransport) await settlesWithin(transport.terminateSession(), GOODBYE_MS);
      await transport.close().catch(() => {});
    },
  };
}

/** Passes text on as soon as a line of it is whole. */
function byLine(change: (lines: string) => string): TransformStream<string, string> {
  let partial = "";
  return new TransformStream({
    transform(chunk, stream) {
      const end = Math.max(chunk.lastIndexOf("\n"), chunk.lastIndexOf("\r")) + 1;
      if (end > 0) stream.enqueue((partial + chunk.slice(0, end)).replace(/[^\r\n]+/g, change));
      partial = (end > 0 ? "" : partial) + chunk.slice(end);
    },
    flush: (stream) => stream.enqueue(change(partial)),
  });
}

function explain(error: unknown, inSession: boolean, askedMs: number | undefined): LinkFault {
  const status = statusOf(error);
  if (status === undefined) {
    const cause = (error as { cause?: NodeJS.ErrnoException } | undefined)?.cause;
    const why = oneLine(cause?.message || cause?.code || messageOf(error), 500);
    if (NEVER_CONNECTED.includes(cause?.code ?? "")) return { kind: "undelivered", why, passing: {} };
    // Each request has a connection of its own, so the session may well have outlived this one.
    return { kind: "interrupted", why, keeps: true };
  }
  const body = oneLine(messageOf(error).replace(/^Error POSTing to endpoint[^:]*:/, ""), 500);
  const why = `${status} ${STATUS_CODES[status] ?? ""}${body && `: ${body}`}`;
  // The protocol has 404 for a session that has expired, and many servers say 400.
  if (inSession && (status === 404 || status === 400)) return { kind: "undelivered", why };
  // Some services send a rate limit as a 403.
  if (status === 429 || (status === 403 && askedMs))
    return { kind: "undelivered", why, keeps: true, passing: { askedMs } };
  // A gateway may send any of these after the server behind it has acted.
  if (status >= 500) return { kind: "interrupted", why, keeps: true, passing: status > 501 ? { askedMs } : undefined };
  return { kind: "refused", why, denied: status === 401 || status === 403 };
}

function statusOf(error: unknown): number | undefined {
  if (error instanceof mcp.SdkHttpError) return error.status;
  if (error instanceof mcp.SseError && (error.code ?? 0) >= 400) return error.code;
  const status = /^Error POSTing to endpoint \(HTTP (\d+)\)/.exec(messageOf(error))?.[1];
  return status === undefined ? undefined : Number(status);
}

type SendOptions = Parameters<mcp.StreamableHTTPClientTransport["send"]>[1];

/** The SDK waits for ever on a request whose stream ends with no answer, and keeps a cancelled one's stream open. */
class HttpTransport extends mcp.StreamableHTTPClientTransport {
  readonly #unanswered = new Map<unknown, AbortController>();

  // The client calls this before its own handler.
  override onmessage = (message: mcp.JSONRPCMessage) => {
    if (!("method" in message)) this.#unanswered.delete(message.id);
  };

  override async send(message: mcp.JSONRPCMessage, options?: SendOptions): Promise<void> {
    if (!("method" in message)) return super.send(message, options);
    if (message.method === "notifications/cancelled") this.#unanswered.get(message.params?.requestId)?.abort();
    if (!("id" in message)) return super.send(message, options);
    const request = new AbortController();
    options?.requestSignal?.addEventListener("abort", () => request.abort());
    this.#unanswered.set(message.id, request);
    try {
      await new Promise<void>((ended, failed) => {
        request.signal.addEventListener("abort", () => ended());
        super.send(message, { ...options, requestSignal: request.signal, onRequestStreamEnd: ended }).catch(failed);
      });
      if (this.#unanswered.has(message.id)) throw new Error("the response ended before the answer");
    } finally {
      this.#unanswered.delete(message.id);
    }
  }
}
