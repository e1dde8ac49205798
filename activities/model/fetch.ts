// Curfew's own HTTP, in the shape that packages expect.
import type { Endpoint } from "./endpoints.js";
import { HttpError } from "./faults.js";
import { type Post, readRefusal, send } from "./http.js";
import type { WireRequest } from "./wire.js";

const KEY_HEADERS = ["authorization", "x-api-key", "x-goog-api-key"];

/** Sends `post` and gives a successful response, or throws. `onCut` hears if its body then fails. */
export async function relay(post: Post, onCut?: (error: unknown) => void): Promise<Response> {
  const { status, headers, body } = await send(post);
  if (status >= 300) throw new HttpError(status, await readRefusal(body), headers);
  const stream = new ReadableStream<Uint8Array>({
    async pull(controller) {
      try {
        const next = await body.next();
        if (next.done) controller.close();
        else controller.enqueue(next.value);
      } catch (error) {
        onCut?.(error);
        throw error;
      }
    },
  });
  return new Response(stream, { headers });
}

/** The `fetch` that an AI SDK package makes one request with. It puts the endpoint's credentials in place of any. */
export function fetchFor(endpoint: Endpoint, { signal, onActivity }: WireRequest): typeof fetch {
  return (input, init) => {
    const url = new URL(String(input));
    for (const [name, value] of new URLSearchParams(endpoint.query)) url.searchParams.set(name, value);
    const given = [...new Headers(init?.headers)].filter(([name]) => !KEY_HEADERS.includes(name));
    const headers = { ...Object.fromEntries(given), ...endpoint.headers };
    return relay({ url, headers, body: [Buffer.from(String(init?.body))], signal, onActivity });
  };
}
