import type { AgentStep } from "../../src/core/stored/index.js";
import { type Dict, parseJson, type Value } from "../../src/template/index.js";
import type { Asker } from "../common/asker.js";
import { fingerprint } from "../common/templates.js";
import type { Visit } from "../run/visit.js";
import { answerOf, optionalSession } from "./agent.js";
import { renderAgent, sessionJob } from "./session-job.js";

const DONE = "done";
/** The run cannot continue as new within a step. */
const MAX_TURNS = 100;

const DECISION = {
  type: "object",
  properties: {
    trigger: { type: "boolean", description: "Whether to offer the user a chat." },
    question: { type: "string", description: "If so, the first thing to ask them." },
  },
  required: ["trigger"],
};

/** Runs a model step. If its `dialog` leads to a chat with a person, the step runs again with what was said. */
export async function runWithDialog(visit: Visit, step: AgentStep, scope: Dict, asker: Asker): Promise<Value> {
  const agent = await renderAgent(visit.setting, step, scope);
  const output = await answerOf(visit, step, agent);
  if (!step.dialog || visit.setting.skipGates) return parseJson(output);

  const subject = `<task>\n${agent.prompt}\n</task>\n\n<output>\n${output}\n</output>`;
  const prompt = `Decide whether an agent's output calls for a chat with its user.\n\n<when>\n${step.dialog.trigger}\n</when>\n\n${subject}`;
  const judge = { prompt, model: agent.model, tools: [], output: DECISION };
  const decision = await optionalSession(visit, step, judge, "dialog");
  const { trigger, question } = JSON.parse(decision ?? "{}") as { trigger?: boolean; question?: string };
  const said = trigger ? await chat(visit, step, asker, subject, agent.model, question) : [];
  if (said.length === 0) return parseJson(output);
  const again = {
    ...agent,
    prompt: `${agent.prompt}\n\nYou have since had this chat with the user. Answer in its light:\n\n${said.join("\n\n")}`,
  };
  return parseJson(await visit.child(sessionJob(visit.setting, step, again), "after-dialog"));
}

/** What was said, a paragraph for each turn. It is empty if the person declines. */
async function chat(
  visit: Visit,
  step: AgentStep,
  asker: Asker,
  subject: string,
  model?: string,
  opening?: string,
): Promise<string[]> {
  const said: string[] = [];
  const instructions = step.dialog?.instructions ? `\n\n${step.dialog.instructions}` : "";
  let line = opening || "Is there anything that you would like to change or add?";
  for (let turn = 1; turn <= MAX_TURNS; turn++) {
    const text = line;
    const choices = [{ value: DONE, label: "End the chat" }];
    const ask = async (): Promise<string> =>
      (await asker.ask({ kind: "dialog", name: step.name, text, choices, free_text: true })).value;
    const words = await visit.remember(fingerprint(subject, ...said, text), ask, `said-${turn}`);
    if (words === DONE || words.trim() === "") return turn === 1 ? [] : [...said, `Agent: ${text}`];
    said.push(`Agent: ${text}`, `User: ${words}`);
    const prompt = `You are the agent that did this work, and are talking it over with your user. Write your next line.${instructions}\n\n${subject}\n\n${said.join("\n\n")}`;
    const reply = await optionalSession(visit, step, { prompt, model, tools: [] }, `chat-${turn}`);
    if (reply === undefined) break;
    line = (JSON.parse(reply) as { result: string }).result;
  }
  return said;
}
