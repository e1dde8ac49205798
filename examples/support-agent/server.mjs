// A support agent behind HTTP. The server runs no agent and keeps no state: all of it is in Temporal, so it can be killed at any time.
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Curfew, CurfewError } from "curfew";

const { PORT = "8080", SUPPORT_QUEUE = "support" } = process.env;

// These stand in for your own sign-in.
const USERS = new Map([
  ["Bearer alpha-token", { customer: "alpha" }],
  ["Bearer beta-token", { customer: "beta" }],
  ["Bearer staff-token", { staff: "staff" }],
]);

const curfew = await Curfew.connect({ taskQueue: SUPPORT_QUEUE });

/** Each message is a session whose id says where it belongs, so a request that is sent again attaches to it. */
function say(customer, chat, number, prompt) {
  const idOf = (n) => `${SUPPORT_QUEUE}.${customer}.${chat}.${n}`;
  if (number > 1) return curfew.session(idOf(number - 1)).followUp({ id: idOf(number), prompt });
  return curfew.startSession({
    id: idOf(number),
    system: "You are a shop's support agent. Look an order up before you speak of it.",
    prompt,
    tools: ["lookup", "refund"],
    context: { customer },
    stream: true,
  });
}

/** Writes a line of JSON for each piece of the reply, and one for how it ended. */
async function stream(session, response) {
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const send = (line) => {
    if (!response.headersSent) response.writeHead(200, { "content-type": "application/x-ndjson" });
    response.write(`${JSON.stringify(line)}\n`);
  };
  for await (const event of session.events({ signal: gone.signal })) {
    if (event.type === "text" || event.type === "text_restart") send({ type: event.type, text: event.text });
    if (event.type === "question") send({ type: "waiting" });
    if (event.type === "message" && event.message.role === "assistant" && event.message.text) {
      send({ type: "message", text: event.message.text });
    }
    if (event.type === "ended") send({ type: "ended", status: event.status, message: event.message });
  }
  response.end();
}

async function openApprovals() {
  const query = `TaskQueue = ${JSON.stringify(SUPPORT_QUEUE)} AND ExecutionStatus = "Running" AND CurfewAwaiting = true`;
  const approvals = [];
  for await (const { workflowId: session } of curfew.client.workflow.list({ query })) {
    for (const { id, call } of await curfew.session(session).questions())
      approvals.push({ session, question: id, call });
  }
  return approvals;
}

async function route(request, response) {
  const user = USERS.get(request.headers.authorization) ?? {};
  const target = `${request.method} ${request.url}`;
  const [, chat, number] = /^PUT \/chats\/([\w-]{1,40})\/([1-9]\d{0,3})$/.exec(target) ?? [];
  if (chat && user.customer) {
    const { text } = (await json(request)) ?? {};
    return stream(await say(user.customer, chat, Number(number), text), response);
  }
  if (target === "GET /") {
    response.writeHead(200, { "content-type": "text/html" });
    return response.end(await readFile(new URL("page.html", import.meta.url)));
  }
  if (target === "GET /approvals" && user.staff) return reply(response, 200, await openApprovals());
  if (target === "POST /approvals" && user.staff) {
    const { session, question, answer } = (await json(request)) ?? {};
    await curfew.session(session).answer(answer, { question, by: user.staff });
    return reply(response, 200, { answered: question });
  }
  return reply(response, 404, { error: "There is no such page for this user." });
}

function reply(response, status, body) {
  if (!response.headersSent) response.writeHead(status, { "content-type": "application/json" });
  response.end(`${JSON.stringify(body)}\n`);
}

const server = createServer((request, response) => {
  route(request, response).catch((error) => {
    if (error instanceof CurfewError || error instanceof SyntaxError)
      return reply(response, 400, { error: error.message });
    console.error(error);
    reply(response, 500, { error: "Something went wrong." });
  });
});

server.listen(Number(PORT), "127.0.0.1", () => {
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, async () => {
    server.close();
    await curfew.close();
    server.closeAllConnections();
  });
}
