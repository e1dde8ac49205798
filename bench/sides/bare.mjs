// A bare client and worker in one process. It runs its argument's workflow after a warm-up, and prints the time.
import { randomUUID } from "node:crypto";
import { request as httpRequest } from "node:http";
import { Client, Connection } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";

const { address, bundle, type, input, warmUp } = JSON.parse(process.argv[2]);
const taskQueue = randomUUID();
const request = (url) =>
  new Promise((resolve) => {
    const body = JSON.stringify({ model: "none", messages: [] });
    httpRequest(`${url}/chat/completions`, { method: "POST" }, (reply) => reply.resume().on("end", resolve)).end(body);
  });

Runtime.install({ logger: new DefaultLogger("ERROR") });
const [connection, native] = await Promise.all([
  Connection.connect({ address }),
  NativeConnection.connect({ address, grpcCompression: { codec: "none" } }),
]);
const client = new Client({ connection });
const activities = { model: async () => {}, tool: async () => {}, request };
const worker = await Worker.create({ connection: native, taskQueue, activities, workflowBundle: { codePath: bundle } });
const run = (args) => client.workflow.execute(type, { workflowId: randomUUID(), taskQueue, args: [args] });

await worker.runUntil(async () => {
  if (warmUp) await run(warmUp);
  const began = performance.now();
  await run(input);
  console.log(JSON.stringify({ ms: performance.now() - began }));
});
process.exit(0);
