import { claudeCodeSteps } from "../agents/claude-code/log.js";
import { codexSession, codexSteps } from "../agents/codex/log.js";
import { geminiSession, geminiSteps } from "../agents/gemini-cli/log.js";
import { opencodeSteps } from "../agents/opencode/log.js";
import { type Fields, fieldsIn, objectsIn, textIn } from "../core/json.js";
import { chatSteps } from "../formats/chat.js";
import { miniSteps } from "../formats/mini-swe-agent.js";
import { responsesSteps } from "../formats/responses.js";
import type { LogStep, Memory } from "../formats/steps.js";

export const FORMAT_NAMES =
  "OpenAI, Anthropic, Gemini and AI SDK messages, and the logs of Claude Code, Codex, Gemini CLI, opencode, mini-swe-agent and curfew";

/** The first that knows a message reads it, so the most particular come first. Claude Code's reader claims the most. */
const READERS = [miniSteps, codexSteps, opencodeSteps, geminiSteps, responsesSteps, chatSteps, claudeCodeSteps];

/** The steps in a message or a line of a log, or undefined if it is of no known format. */
export function stepsIn(fields: Fields, memory: Memory): LogStep[] | undefined {
  for (const read of READERS) {
    const steps = read(fields, memory);
    if (steps) return steps;
  }
  return undefined;
}

/** The session that a log's first line names for the lines after it. */
export const sessionOpenedBy = (line: Fields): string => textIn(codexSession(line)) || textIn(geminiSession(line));

/** A Gemini CLI checkpoint for `/restore` has the screen's lines in `history`, and the model's in `clientHistory`. */
const LISTS = ["clientHistory", "history", "contents", "input", "items"];

export interface WholeTranscript {
  /** Empty if the transcript has none. */
  id: string;
  messages: unknown[];
  /** What the transcript holds beside its messages and the definitions of its tools. */
  rest: Fields;
}

export function transcriptIn(fields: Fields): WholeTranscript | undefined {
  const others = "role" in fields || "type" in fields ? [] : LISTS;
  const key = Array.isArray(fields.messages) ? "messages" : others.find((each) => objectsIn(fields[each]).length > 0);
  if (key === undefined) return undefined;
  const { [key]: list, tools, functions, ...rest } = fields;
  const messages = [list, key === "input" && Array.isArray(fields.output) ? fields.output : []].flat();
  return { id: textIn(fields.id ?? geminiSession(fields) ?? fieldsIn(fields.info).id), messages, rest };
}
