import type { Endpoint } from "./endpoints.js";
import { HttpError } from "./faults.js";
import { readRefusal, send } from "./http.js";
import type { WireRequest } from "./wire.js";

const KEY_HEADERS = ["authorization", "x-api-key", "x-goog-api-key"];

/** The `fetch` that an AI SDK package makes one request with. It puts the endpoint's credentials in place of any. */
export function fetchFor(endpoint: Endpoint, { signal, onActivity }: WireRequest): typeof fetch {
  return async (input, init) => {
    const url = new URL(String(input));
    for (const [name, value] of new URLSearchParams(endpoint.query)) url.searchParams.set(name, value);
    const given = [...new Headers(init?.headers)].filter(([name]) => !KEY_HEADERS.includes(name));
    const headers = { ...Object.fromEntries(given), ...endpoint.headers };
    const response = await send({ url, headers, body: [Buffer.from(String(init?.body))], signal, onActivity });
    const { status, body } = response;
    if (status >= 300) throw new HttpError(status, await readRefusal(body), response.headers);
    const stream = new ReadableStream<Uint8Array>({
      async pull(controller) {
        const next = await body.next();
        if (next.done) controller.close();
        else controller.enqueue(next.value);
      },
    });
    return new Response(stream, { headers: response.headers });
  };
}
