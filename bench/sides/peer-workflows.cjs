// An agent loop on @temporalio/openai-agents, with its default settings.
const { Agent } = require("@openai/agents-core");
const { activityAsTool, TemporalOpenAIRunner } = require("@temporalio/openai-agents/workflow");

exports.agent = async ({ count }) => {
  const parameters = {
    type: "object",
    properties: { n: { type: "number" } },
    required: ["n"],
    additionalProperties: false,
  };
  const page = activityAsTool(
    { name: "page", description: "Reads a page.", parameters },
    { startToCloseTimeout: "1m" },
  );
  const agent = new Agent({ name: "reader", instructions: "Read on.", model: "scripted", tools: [page] });
  return (await new TemporalOpenAIRunner().run(agent, "Go.", { maxTurns: count + 1 })).finalOutput;
};
