// Runs the peer's loop on an instant model, and prints when each model call came. It is run from the peer's own folder.
const { randomBytes, randomUUID } = require("node:crypto");
const { Usage } = require("@openai/agents-core");
const { Client, Connection } = require("@temporalio/client");
const { OpenAIAgentsPlugin } = require("@temporalio/openai-agents");
const { DefaultLogger, NativeConnection, Runtime, Worker } = require("@temporalio/worker");

const { address, count, bytes } = JSON.parse(process.argv[2]);
const calls = [];
const model = {
  async getResponse() {
    const n = calls.push(performance.now()) - 1;
    const call = {
      type: "function_call",
      callId: `call_${n}`,
      name: "page",
      arguments: `{"n":${n}}`,
      status: "completed",
    };
    const answer = {
      type: "message",
      role: "assistant",
      status: "completed",
      content: [{ type: "output_text", text: "done" }],
    };
    return { usage: new Usage(), output: [n < count ? call : answer] };
  },
};

async function main() {
  Runtime.install({ logger: new DefaultLogger("ERROR") });
  const plugins = [new OpenAIAgentsPlugin({ modelProvider: { getModel: () => model } })];
  const taskQueue = randomUUID();
  const client = new Client({ connection: await Connection.connect({ address }), plugins });
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address }),
    workflowsPath: require.resolve("./peer-workflows.cjs"),
    activities: { page: async () => randomBytes(bytes / 2).toString("hex") },
    taskQueue,
    plugins,
  });
  await worker.runUntil(client.workflow.execute("agent", { workflowId: randomUUID(), taskQueue, args: [{ count }] }));
  console.log(JSON.stringify({ calls }));
  process.exit(0);
}

void main();
