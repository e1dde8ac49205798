// A scripted stand-in for a model, so that the example runs with no key. It knows two things to do.
import { scriptedModel } from "curfew/testing";

export const scripted = scriptedModel(({ messages }) => {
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
