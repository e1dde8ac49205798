// The agent's tools, over a stand-in for a shop. The customer comes from `context`, which the model cannot touch.
import { appendFile, readFile } from "node:fs/promises";
import { defineTool, ToolDenied } from "curfew";
import { z } from "zod";

const LEDGER = process.env.SUPPORT_LEDGER ?? "refunds.log";

const ORDERS = new Map([
  ["42", { customer: "alpha", item: "a teapot", cents: 3900 }],
  ["43", { customer: "beta", item: "a lamp", cents: 8900 }],
]);

function orderOf(id, { customer }) {
  const order = ORDERS.get(id);
  if (order?.customer !== customer) throw new ToolDenied(`This customer has no order ${id}.`);
  return order;
}

async function isRefunded(id) {
  const ledger = await readFile(LEDGER, "utf8").catch((error) =>
    error.code === "ENOENT" ? "" : Promise.reject(error),
  );
  return ledger.split("\n").some((line) => line && JSON.parse(line).order === id);
}

export const lookup = defineTool({
  name: "lookup",
  description: "Find one of the customer's orders",
  input: z.object({ order: z.string() }),
  readOnly: true,
  async run({ order }, { context }) {
    const { item, cents } = orderOf(order, context);
    return { order, item, cents, refunded: await isRefunded(order) };
  },
});

// It is neither read-only nor idempotent, so curfew runs each call at most once, whatever crashes.
export const refund = defineTool({
  name: "refund",
  description: "Refund an order in full",
  input: z.object({ order: z.string() }),
  needsApproval: true,
  async run({ order }, { context, idempotencyKey }) {
    const { cents } = orderOf(order, context);
    if (await isRefunded(order)) throw new Error(`Order ${order} has been refunded already.`);
    await appendFile(LEDGER, `${JSON.stringify({ order, cents, customer: context.customer, idempotencyKey })}\n`);
    return `Refunded ${cents} cents.`;
  },
});
