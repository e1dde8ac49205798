// Workflow files for tests, as objects.
import { mcpServer } from "./scratch.js";

type Named = { name: string; [key: string]: unknown };

/** A workflow file. */
export interface FlowFile {
  workflow?: { runtime?: object; [key: string]: unknown };
  /** Short for `workflow.runtime`. */
  runtime?: object;
  /** Short for `workflow.input`. */
  input?: object;
  agents?: Named[];
  parallel?: Named[];
  for_each?: Named[];
  tools?: string[];
  output?: Record<string, string>;
}

/** The whole of `file`, over the defaults in `head`. It starts at its first group or step. */
export function workflowFile({ workflow = {}, runtime, input, ...rest }: FlowFile, head: FlowFile["workflow"] = {}) {
  const entry_point = [...(rest.for_each ?? []), ...(rest.agents ?? []), ...(rest.parallel ?? [])][0]?.name;
  const settings = (head.runtime ?? workflow.runtime ?? runtime) && {
    ...head.runtime,
    ...workflow.runtime,
    ...runtime,
  };
  return {
    workflow: { name: "flow", entry_point, input, ...head, ...workflow, runtime: settings },
    agents: [],
    ...rest,
  };
}

export const to = (target: string, when?: string) => ({ to: target, ...(when && { when }) });
export const set = (name: string, value: string, more: object = {}) => ({ name, type: "set", value, ...more });
export const sh = (name: string, code: string, ...args: string[]) => ({
  name,
  type: "script",
  command: "sh",
  args: ["-c", code, "sh", ...args],
});
export const gate = (name: string, prompt: string, route = "$end") => ({
  name,
  type: "human_gate",
  prompt,
  options: ["yes", "no"].map((value) => ({ label: value, value, route })),
});

/** The steps, each but the last routed to the next. */
export const chain = (...steps: Named[]): Named[] =>
  steps.map((step, at) => ({ routes: steps.slice(at + 1, at + 2).map(({ name }) => to(name)), ...step }));

/** A file that runs `agent` for each of the input `items`, as `item`, and gives the whole of `gather`. */
export const fanOut = (agent: object, group: object = {}, workflow: object = {}): FlowFile => ({
  workflow: { entry_point: "gather", input: { items: { type: "array" } }, ...workflow },
  for_each: [
    {
      name: "gather",
      type: "for_each",
      source: "workflow.input.items",
      as: "item",
      agent: { name: "one", ...agent },
      ...group,
    },
  ],
  output: { outputs: "{{ gather.outputs | json }}", errors: "{{ gather.errors | json }}" },
});

export const numbers = (length: number) => ({ inputs: { items: Array.from({ length }, (_, index) => index) } });

/** A `workflow` block whose MCP server is `t`. */
export const withTools = (runtime: object = {}) => ({ runtime: { mcp_servers: { t: mcpServer() }, ...runtime } });

const output = { verdict: { type: "string" } };

/** A file whose one agent gives a verdict. */
export const oneAgent = (agent: object = {}, runtime: object = {}) => ({
  runtime,
  agents: [{ name: "worker", prompt: "Do the task.", output, ...agent }],
  output: { verdict: "{{ worker.output.verdict }}" },
});

/** A fan-out, named `each`, of agents that give verdicts. Each prompt is "Item N." */
export const verdicts = (count: number) => ({
  ...fanOut(
    { prompt: "Item {{ item }}.", output },
    { name: "each", failure_mode: "continue_on_error" },
    { entry_point: "each", input: { items: { type: "array", default: numbers(count).inputs.items } } },
  ),
  output: { done: "{{ each.outputs | length }}" },
});
