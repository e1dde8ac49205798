// A notice in words, cut to the size that its receiver takes.
import { answerWords } from "../../src/core/questions.js";
import type { Delivery, Notice } from "../../src/core/stored/index.js";
import { tallyWords } from "../../src/core/tally.js";
import { clip, oneLine } from "../../src/core/text.js";
import { dollars } from "../../src/core/usage.js";

/** How a format sets off what curfew did not write, so that it stays text. */
export interface NoticeMarkup {
  /** An id or a choice, on one line. */
  name(text: string): string;
  /** What a model, a tool or a file wrote. */
  quote(text: string): string;
  /** A command, which must still work when it is pasted. */
  command(line: string): string;
  /** Applied last, to the whole text. */
  finish(text: string): string;
}

export interface Layout {
  markup: NoticeMarkup;
  commandLine(words: string[]): string;
  fits(text: string): boolean;
}

/** The characters that the quotes of one message share, and the fewest that are worth quoting. */
const QUOTES = { most: 2000, least: 80 };
const ENDINGS = {
  completed: "has completed",
  stopped: "was stopped",
  failed: "has failed",
  cancelled: "was cancelled",
};
/** The reasons for a stop that are not limits, as said of an agent. */
const VERDICTS: Record<string, string> = {
  gave_up: "gave up",
  needs_review: "needs review",
  unchanged: "changed nothing",
  secret: "wrote a secret",
};

/** To fit, quotes and choices get shorter, and then the last notices are only counted. No command is cut. */
export function textFor(delivery: Delivery, layout: Layout): string {
  let text = "";
  for (let named = delivery.notices.length; named > 0; named--) {
    for (let room = Number.POSITIVE_INFINITY; room >= QUOTES.least; room = Math.min(QUOTES.most, room * 0.9)) {
      text = layout.markup.finish(draft(delivery, named, room, layout));
      if (layout.fits(text)) return text;
    }
  }
  return text;
}

/** Names the first `named` notices, each with `room` characters for its quote and as many for its choices. */
function draft({ root, notices, count }: Delivery, named: number, room: number, layout: Layout): string {
  const { markup, commandLine } = layout;
  const name = (text: string) => markup.name(oneLine(text, 600));
  const quote = (text: string) => markup.quote(clip(text, Math.floor(Math.min(room, QUOTES.most / named))));
  const command = (...words: string[]) => markup.command(commandLine(words));

  function wordsFor(notice: Notice): string {
    switch (notice.type) {
      case "question": {
        const { text, kind, choices } = notice.question;
        const all = kind === "approval" ? [] : choices.map(({ value }) => name(value));
        const shown = all.filter((_, at) => all.slice(0, at + 1).join(", ").length <= room);
        if (shown.length < all.length) shown.push(`${all.length - shown.length} not shown`);
        const options = all.length > 0 ? `The choices: ${shown.join(", ")}\n` : "";
        const answer = command(...answerWords(root, notice.question));
        return `${name(root)} waits for an answer.\n${quote(text)}\n${options}Answer with: ${answer}`;
      }
      case "stopped": {
        const how = notice.reason ? (VERDICTS[notice.reason] ?? `was stopped (${notice.reason})`) : "failed";
        return `${name(notice.session)} ${how}.\n${quote(notice.message)}`;
      }
      case "ended": {
        const { state, reason, message, cost_usd, flawed, items } = notice;
        const verdict = VERDICTS[reason ?? ""];
        const why = state === "completed" && flawed ? ", with failures within" : verdict && `, as an agent ${verdict}`;
        const tally = items ? ` Items: ${tallyWords(items) || "none"}.` : "";
        const cost = cost_usd > 0 ? ` It cost ${dollars(cost_usd)}.` : "";
        const cause = message && state !== "cancelled" ? `\n${quote(message)}` : "";
        return `${name(root)} ${ENDINGS[state]}${why ?? ""}.${tally}${cost}${cause}\nSee: ${command("report", root)}`;
      }
    }
  }

  const stops = notices[0].type === "stopped";
  const lead = count > 1 && `${name(root)} has ${count} ${stops ? "agents that did not finish" : "questions"}.`;
  const more = count > named && `And ${count - named} more.`;
  const look = (stops || more) && `See: ${command("status", root)}`;
  return [lead, ...notices.slice(0, named).map(wordsFor), more, look].filter(Boolean).join("\n");
}
