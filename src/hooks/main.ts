// The program that an agent runs as its hook: `curfew-hook.cjs AGENT LIMITS`. Whatever goes wrong, it answers nothing
// and exits with 0, which lets the agent go on.

import { fieldsIn, textIn } from "../audit/steps.js";
import { messageOf } from "../core/text.js";
import { COMMAND_AGENTS } from "./agents/index.js";
import { judge } from "./conversation.js";
import { withConversation } from "./store.js";

const PATIENCE_MS = 5000;

function giveUp(error: unknown): never {
  console.error(`curfew's hook did not judge this event: ${messageOf(error)}`);
  process.exit(0);
}

async function main([name = "", limits = "{}"]: string[]): Promise<void> {
  const input = fieldsIn(JSON.parse(Buffer.concat(await process.stdin.toArray()).toString()));
  const agent = COMMAND_AGENTS[name];
  const hook = textIn(input.hook_event_name);
  const events = agent?.hooks[hook]?.(input);
  if (!agent || !events?.length || !input.session_id) return;
  const conversation = JSON.stringify([name, input.session_id, input.agent_id]);
  const verdict = await withConversation(conversation, (state) => judge(state, events, JSON.parse(limits)));
  const answer = verdict.kind !== "go" && agent.answer(hook, verdict, input);
  if (answer) process.stdout.write(JSON.stringify(answer));
}

process.on("uncaughtException", giveUp);
setTimeout(giveUp, PATIENCE_MS, `it waited ${PATIENCE_MS / 1000} s.`).unref();
main(process.argv.slice(2)).catch(giveUp);
