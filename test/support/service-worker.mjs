// A worker in a process of its own. Its argument is JSON: where to connect, which tools it has, and plain options.
// Its model follows the prompt, which lists replies as JSON. It prints a line for each record of the feed.
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { ApplicationFailure, activityInfo } from "@temporalio/activity";
import { NativeConnection, Worker } from "@temporalio/worker";
import { Curfew, defineTool } from "curfew";
import { scriptedModel } from "curfew/testing";
import { curfewPlugin } from "curfew/worker";
import { z } from "zod";

const { address, taskQueue, home, role, has = [], ...options } = JSON.parse(process.argv[2]);
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const input = z.object({ dollars: z.number().default(5) });
const own = { taskQueue: `${taskQueue}-own` };
const tool = (name, more) => defineTool({ name, description: "", input, ...more });
const tools = [
  tool("refund", { run: ({ dollars }) => appendFileSync("refunds", `${dollars}\n`) }),
  tool("fresh", { run: () => "fresh ran" }),
  tool("render", { activity: { name: "render", attempts: 2, ...own } }),
  tool("loan", { workflow: { name: "approveLoan", ...own } }),
].filter(({ name }) => has.includes(name));

const scripted = scriptedModel(({ messages }) => {
  const asked = messages.findLastIndex(({ role, text }) => role === "user" && text.startsWith("["));
  const reply = JSON.parse(messages[asked].text)[
    messages.slice(asked).filter(({ role }) => role === "assistant").length
  ];
  return reply === "echo" ? messages.map(({ text }) => (text.startsWith("[") ? "" : text)).join("|") : reply;
});
/** A reply that says "slowly" holds back its end until the file `go` is there. */
const model = {
  ...scripted,
  async doStream(request) {
    let deltas = 0;
    const held = JSON.stringify(request.prompt).includes("slowly");
    const pause = new TransformStream({
      async transform(part, controller) {
        if (held && part.type === "text-delta" && ++deltas === 3) while (!existsSync("go")) await sleep(20);
        controller.enqueue(part);
      },
    });
    return { stream: (await scripted.doStream(request)).stream.pipeThrough(pause) };
  },
};

const guards = [
  ({ call, earlier }) => {
    const refunds = earlier.filter(({ tool, outcome }) => tool === "refund" && ["ok", "unknown"].includes(outcome));
    if (call.tool === "refund" && refunds.length >= 2) return { deny: "At most two refunds." };
  },
  ({ call: { args }, context, session }) => {
    if (args.dollars === 13) return false;
    if (args.dollars > 1000) return { stop: `${context.customer} asked too much in ${session}.` };
    if (args.dollars > 50) return { ask: "It is over $50." };
  },
];
const onCall = (record) => console.log(JSON.stringify(record));
const prices = { scripted: { input: 10_000, output: 0 } };
const held = { model, tools, prices, onCall, ...options, guards: options.guards ? guards : [] };

if (role === undefined) await Curfew.start({ address, taskQueue, home, ...held });
else {
  const activities = {
    async render({ dollars }, { context }) {
      if (dollars === 0) throw ApplicationFailure.create({ type: "ToolDenied", message: "Not for free." });
      if (activityInfo().attempt === 1) throw new Error("A blip.");
      appendFileSync("rendering", "");
      while (!existsSync("go")) await sleep(20);
      return `rendered for ${context.customer}`;
    },
  };
  const settings = {
    plugin: {
      taskQueue,
      workflowBundle: { codePath: here("../../dist/workflow-bundle.js") },
      plugins: [curfewPlugin(held)],
    },
    own: { ...own, activities, workflowsPath: here("service-workflows.mjs") },
  };
  void (await Worker.create({ connection: await NativeConnection.connect({ address }), ...settings[role] })).run();
}
console.log("ready");
