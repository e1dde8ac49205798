// The JSON object that a receiver of `notify` gets.

import type { Delivery, Notice } from "../../src/core/notices.js";
import { answerWords } from "../../src/core/questions.js";
import { clip, oneLine } from "../../src/core/text.js";
import { dollars } from "../../src/core/usage.js";

type CommandLine = (words: string[]) => string;

/** A chat takes `<!channel>`, `<url|label>` and `@everyone` for its own, even in a code block. */
const inert = (text: string): string =>
  text.replace(/<(?=[!@#]|\w+:)|@(?=(everyone|here|channel|all)\b)/gi, "$&\u200b");

/** What a model, a tool or a file wrote, as a block that it cannot end. */
const quoted = (text: string, length: number): string =>
  `\`\`\`\n${inert(clip(text, length)).replace(/`(?=`)/g, "`\u200b")}\n\`\`\``;

const code = (text: string): string => `\`${inert(oneLine(text, 600)).replaceAll("`", "'")}\``;

export function messageFor({ root, notices, count }: Delivery, commandLine: CommandLine): object {
  const [first] = notices;
  const command = (...words: string[]) => code(commandLine(words));
  const length = Math.floor(2000 / notices.length);
  const paragraphs = notices.map((notice) => wordsFor(notice, root, length, command));
  const more = count > notices.length ? [`And ${count - notices.length} more.`] : [];
  const many = first.type === "stopped" ? "agents that did not finish" : "questions";
  const lead = count > 1 && `${code(root)} has ${count} ${many}.`;
  const look = first.type === "stopped" || more.length > 0 ? [`See: ${command("status", root)}`] : [];
  const text = [lead, ...paragraphs, ...more, ...look].filter(Boolean).join("\n");
  const head = { type: first.type, id: root, event_id: first.key, text };
  if (first.type === "ended") {
    const { state, reason, message, cost_usd } = first;
    return { ...head, state, reason, message, cost_usd };
  }
  if (first.type === "question")
    return { ...head, count, questions: notices.flatMap((each) => ("question" in each ? each.question : [])) };
  const sessions = notices.flatMap((each) =>
    "session" in each ? { id: each.session, reason: each.reason, message: each.message } : [],
  );
  return { ...head, count, sessions };
}

function wordsFor(notice: Notice, root: string, length: number, command: (...words: string[]) => string): string {
  switch (notice.type) {
    case "question": {
      const { text } = notice.question;
      const answer = command(...answerWords(root, notice.question));
      const choices = notice.question.choices.map(({ value }) => code(value)).join(", ");
      const options = notice.question.kind === "approval" || !choices ? "" : `The choices: ${choices}\n`;
      return `${code(root)} waits for an answer.\n${quoted(text, length)}\n${options}Answer with: ${answer}`;
    }
    case "stopped": {
      const how = notice.reason ? `was stopped (${notice.reason})` : "failed";
      return `${code(notice.session)} ${how}.\n${quoted(notice.message, length)}`;
    }
    case "ended": {
      const { state, message, cost_usd, flawed } = notice;
      const how = {
        completed: "has completed",
        stopped: "was stopped",
        failed: "has failed",
        cancelled: "was cancelled",
      };
      const cost = cost_usd > 0 ? ` It cost ${dollars(cost_usd)}.` : "";
      const cause = message && state !== "cancelled" ? `\n${quoted(message, length)}` : "";
      const flaw = state === "completed" && flawed ? ", with failures within" : "";
      return `${code(root)} ${how[state]}${flaw}.${cost}${cause}\nSee: ${command("report", root)}`;
    }
  }
}
