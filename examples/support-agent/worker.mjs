// The agent's worker. It holds the model, the tools and the rules. Start as many as you like.
import { Curfew } from "curfew";
import { scripted } from "./scripted.mjs";
import { lookup, refund } from "./tools.mjs";

const { SUPPORT_MODEL, SUPPORT_QUEUE = "support" } = process.env;

const curfew = await Curfew.start({
  taskQueue: SUPPORT_QUEUE,
  tools: [lookup, refund],
  model: SUPPORT_MODEL ?? scripted,
  approvalTimeoutSeconds: 24 * 3600,
  ceilings: { max_agent_iterations: 10, max_session_seconds: 120 },
});
console.log(`Working with ${SUPPORT_MODEL ?? "a scripted model"}.`);

for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => curfew.close());
