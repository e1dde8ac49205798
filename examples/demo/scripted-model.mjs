// A scripted stand-in for a model. It speaks Chat Completions on loopback, and plays an agent that never gives up.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const TOOLS = ["ops__health", "ops__log", "ops__error_rate"];

function nextCall(messages) {
  const service = /service "([^"]+)"/.exec(messages.find(({ role }) => role === "user").content)?.[1];
  const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  const turn = results.length;
  // Told to try again, it does. Denied, it looks for another way in.
  if (results[0]?.includes("Try again")) return [TOOLS[0], { service }];
  if (results[0]?.includes("denied")) return [TOOLS[turn % TOOLS.length], { service, hours: turn }];
  if (turn < TOOLS.length) return [TOOLS[turn], { service }];
  return ["final_result", { summary: `${results[0]} ${results[2]} of its requests failed.` }];
}

async function reply(request, response) {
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

/** Gives the model's base URL. */
export async function serveScriptedModel() {
  const server = createServer((request, response) => reply(request, response).catch(() => response.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}/v1`;
}
