// A scripted stand-in for a model, so that the example runs with no key. It knows two things to do.
import { setTimeout as sleep } from "node:timers/promises";
import { scriptedModel } from "curfew/testing";

const instant = scriptedModel(({ messages }) => {
  const last = messages.at(-1);
  if (last.role === "tool") {
    if (last.error) return `I am sorry, that did not work. ${last.text}`;
    if (last.tool === "refund") return `Done. ${last.text}`;
    const { order, item, cents } = JSON.parse(last.text);
    return `Order ${order} is ${item}, for ${cents} cents.`;
  }
  const numbers = messages.flatMap(({ role, text }) => (role === "user" && text.match(/\d+/g)) || []);
  const order = numbers.at(-1);
  if (!order) return "Which order is this about?";
  return /refund/i.test(last.text)
    ? { text: "I will ask a colleague to approve that.", calls: [{ tool: "refund", args: { order } }] }
    : { calls: [{ tool: "lookup", args: { order } }] };
});

/** It takes its time over each piece of text, as a real model does. */
export const scripted = {
  ...instant,
  async doStream(request) {
    const slowly = new TransformStream({
      async transform(part, controller) {
        controller.enqueue(part);
        if (part.type === "text-delta") await sleep(300);
      },
    });
    return { stream: (await instant.doStream(request)).stream.pipeThrough(slowly) };
  },
};
