// A scripted stand-in for a model. It speaks Chat Completions on loopback.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

async function reply(nextCall, request, response) {
  const { messages } = await json(request);
  const [name, args] = nextCall(messages);
  // Slow enough to watch.
  await sleep(400 + Math.random() * 300);
  const call = { index: 0, id: `call_${messages.length}`, function: { name, arguments: JSON.stringify(args) } };
  const choice = { index: 0, delta: { role: "assistant", tool_calls: [call] }, finish_reason: "tool_calls" };
  const tokensIn = (value) => Math.ceil(JSON.stringify(value).length / 4);
  const usage = { prompt_tokens: tokensIn(messages), completion_tokens: tokensIn(call) };
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`data: ${JSON.stringify({ choices: [choice], usage })}\n\ndata: [DONE]\n\n`);
}

/** `nextCall` gives a conversation's next call, as [tool, arguments]. This gives the model's base URL. */
export async function serveScriptedModel(nextCall) {
  const server = createServer((request, response) =>
    reply(nextCall, request, response).catch(() => response.destroy()),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}/v1`;
}
