// An application's own worker with the plugin. It answers Prometheus, prints its spans, and replays before every task.
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { z } from "zod";
import { defineTool, ToolDenied } from "../../dist/src/index.js";
import { curfewPlugin } from "../../dist/src/worker.js";

const [taskQueue, bindAddress] = process.argv.slice(2);
const { MODEL_URL: baseUrl, MODEL_KEY: apiKey, TEMPORAL_ADDRESS: address } = process.env;
Runtime.install({ telemetryOptions: { metrics: { prometheus: { bindAddress } } }, shutdownSignals: [] });

const pay = defineTool({
  ...{ name: "pay", description: "", input: z.object({ refuse: z.boolean() }), needsApproval: ({ refuse }) => !refuse },
  run: function charge({ refuse }) {
    if (refuse) throw new ToolDenied("Not yours.");
    const split = `${apiKey.slice(0, 5)}\x07${apiKey.slice(5)}`;
    throw new Error(`\x1b[31mBad key ${apiKey}\r\nor ${split}`, { cause: new Error("Refused.") });
  },
});
const exporter = {
  export(spans, done) {
    for (const span of spans)
      console.log(JSON.stringify({ name: span.name, ...span.spanContext(), parent: span.parentSpanContext?.spanId }));
    done({ code: 0 });
  },
  async shutdown() {},
};
const held = { model: "openai/m", providers: { openai: { baseUrl, apiKey } }, prices: { m: { input: 3, output: 15 } } };
const connection = await NativeConnection.connect({ address });
const worker = await Worker.create({
  ...{ connection, taskQueue, maxCachedWorkflows: 0 },
  workflowBundle: { codePath: fileURLToPath(new URL("../../dist/workflow-bundle.js", import.meta.url)) },
  plugins: [curfewPlugin({ ...held, tools: [pay], tracing: { exporter } })],
});
await worker.runUntil(once(process, "SIGTERM"));
await connection.close();
