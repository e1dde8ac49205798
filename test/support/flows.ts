// Small workflow files for `commandWorld().define`, and replies for them.
export const DONE = { answer: { verdict: "done" } };
export const call = (tool: string, args: object) => ({ calls: [{ tool: `t__${tool}`, args }] });
export const denied = (turn: number) => call("echo", { text: `Permission denied: /srv/${turn}`, error: true });

const output = { verdict: { type: "string" } };

export const oneAgent = (agent: object = {}, runtime: object = {}) => ({
  runtime,
  agents: [{ name: "worker", prompt: "Do the task.", output, ...agent }],
  output: { verdict: "{{ worker.output.verdict }}" },
});

/** Each prompt is "Item N." */
export const fanOut = (count: number) => ({
  workflow: { input: { items: { type: "array", default: Array.from({ length: count }, (_, index) => index) } } },
  for_each: [
    {
      ...{ name: "each", type: "for_each", source: "workflow.input.items", as: "item" },
      failure_mode: "continue_on_error",
      agent: { name: "one", prompt: "Item {{ item }}.", output },
    },
  ],
  output: { done: "{{ each.outputs | length }}" },
});

/** A reply that waits until the test lets it go. */
export function heldBack<Reply>(reply: Reply) {
  let release = () => {};
  const held = new Promise<Reply>((resolve) => {
    release = () => resolve(reply);
  });
  return { held, release };
}
