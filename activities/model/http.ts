// A request to a model. No redirect is followed, since the request carries a key.
import { addAbortSignal } from "node:stream";
import type { Dispatcher } from "undici";
import { isObject } from "../../src/core/json.js";
import { httpDispatcher } from "../../src/system/http.js";
import { HttpError, KnownFault } from "./faults.js";

export interface Post {
  url: URL;
  headers: Record<string, string>;
  body: string | Buffer;
  signal: AbortSignal;
  onActivity(): void;
  /** Hears if the response's body fails. */
  onCut?(fault: Error): void;
}

export type PostResponse = Awaited<ReturnType<typeof send>>;

const LINGER_MS = 1000;

async function open({ url, headers, body, signal }: Post): Promise<Dispatcher.ResponseData> {
  const dispatcher = await httpDispatcher();
  const path = url.pathname + url.search;
  const all = { "user-agent": "curfew", ...headers };
  const request = () => dispatcher.request({ origin: url.origin, path, method: "POST", headers: all, body, signal });
  return request().catch((error: unknown) => {
    // The server closed an idle connection just as it was used again. That is no fault of the provider's.
    if (isObject(error) && isObject(error.socket) && error.socket.bytesRead) return request();
    throw error;
  });
}

async function* chunksOf({ body }: Dispatcher.ResponseData, post: Post): AsyncGenerator<Buffer> {
  try {
    for await (const chunk of body.iterator({ destroyOnReturn: false })) {
      post.onActivity();
      yield chunk;
    }
  } catch {
    const fault = new KnownFault("transient", "the connection was cut in the middle of the reply");
    post.onCut?.(fault);
    throw fault;
  } finally {
    // A response that its reader is done with may yet end, so that its connection can be used again.
    if (!body.destroyed)
      addAbortSignal(AbortSignal.timeout(LINGER_MS), body)
        .on("error", () => {})
        .resume();
  }
}

/** Gives a successful response once its headers are in, or throws. Aborting `signal` closes the connection. */
export async function send(post: Post) {
  const response = await open(post);
  const status = response.statusCode;
  const headers = Object.fromEntries(Object.entries(response.headers).map(([name, value]) => [name, String(value)]));
  // A refusal's status says enough if its body is cut.
  if (status >= 300) throw new HttpError(status, await response.body.text().catch(() => ""), headers);
  post.onActivity();
  return { status, headers, body: chunksOf(response, post) };
}

/** `send`, with the response in the shape that packages expect. */
export async function relay(post: Post): Promise<Response> {
  const { headers, body } = await send(post);
  return new Response(ReadableStream.from(body), { headers });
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
