// Requests go through node:http, not `fetch`, which gives up after 300 s of silence whatever the settings say, cannot
// send a body in pieces without copying them, and follows redirects with a key in hand.
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { finished } from "node:stream/promises";
import { KnownFault } from "./faults.js";

export interface Post {
  url: URL;
  headers: Record<string, string>;
  body: readonly Uint8Array[];
  signal: AbortSignal;
  onActivity(): void;
}

export interface Posted {
  status: number;
  headers: Record<string, string>;
  body: AsyncGenerator<Buffer>;
}

const KEEP_ALIVE_PROBE_MS = 30_000;
const LINGER_MS = 1000;

function open(post: Post, mayResend: boolean): Promise<IncomingMessage> {
  const { url, body, signal } = post;
  const length = body.reduce((total, piece) => total + piece.length, 0);
  const headers = { "user-agent": "curfew", ...post.headers, "content-length": length };
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, { method: "POST", headers });
    // Not Node's own `signal` option: aborted just as a response completes, it raises an error that nothing can catch.
    const abort = () => request.destroy();
    signal.addEventListener("abort", abort);
    request.on("close", () => signal.removeEventListener("abort", abort));
    let answered = false;
    request.on("response", (response) => {
      answered = true;
      resolve(response);
    });
    request.on("error", (error: NodeJS.ErrnoException) => {
      if (answered) return;
      // The server closed an idle connection just as it was used again. That is no fault of the provider's.
      const stale = request.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE");
      if (stale && mayResend) resolve(open(post, false));
      else reject(error);
    });
    // Probes keep a router from forgetting the connection while a model thinks.
    request.setSocketKeepAlive(true, KEEP_ALIVE_PROBE_MS);
    for (const piece of body) request.write(piece);
    request.end();
  });
}

/** Lets a response that its reader is done with end, so that the connection can be used again, or else closes it. */
async function drain(response: IncomingMessage): Promise<void> {
  if (response.destroyed) return;
  const timer = setTimeout(() => response.destroy(), LINGER_MS).unref();
  const ended = finished(response.resume())
    .catch(() => {})
    .finally(() => clearTimeout(timer));
  if (response.complete) await ended;
}

async function* chunksOf(response: IncomingMessage, post: Post): AsyncGenerator<Buffer> {
  try {
    for await (const chunk of response.iterator({ destroyOnReturn: false })) {
      post.onActivity();
      yield chunk;
    }
  } catch {
    throw new KnownFault("transient", "the connection was cut in the middle of the reply");
  } finally {
    await drain(response);
  }
}

/** Resolves when the response's headers are in. Aborting `signal` closes the connection, then or later. */
export async function send(post: Post): Promise<Posted> {
  const response = await open(post, true);
  post.onActivity();
  const headers = Object.fromEntries(Object.entries(response.headers).map(([name, value]) => [name, String(value)]));
  return { status: response.statusCode ?? 0, headers, body: chunksOf(response, post) };
}

export async function readText(body: AsyncIterable<Buffer>): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of body) chunks.push(chunk);
  return Buffer.concat(chunks).toString();
}

/** The body of a response that is no success. Its status says enough if the body is cut. */
export function readRefusal(body: AsyncIterable<Buffer>): Promise<string> {
  return readText(body).catch(() => "");
}

/** The data of each server-sent event. Providers put an event's JSON on one line, so each line is taken alone. */
export async function* eventData(body: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let partial = "";
  for await (const chunk of body) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) yield line.slice(5).trim();
  }
  if (partial.startsWith("data:")) yield partial.slice(5).trim();
}
