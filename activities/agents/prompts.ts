// What an agent is told. It keeps its own conversation, so it gets only what it has not read.
import type { Entry, Setup } from "../../src/core/stored/index.js";
import { cutMiddle } from "../../src/core/text.js";
import { wasInterrupted } from "../../src/core/transcript.js";
import { systemOf } from "../model/system.js";

const RECAP = { all: 200_000, each: 4000 };
const CUT_SHORT = "Your last turn was cut short, by no fault of yours. Go on with the task from where you were.";

export const ANSWER_AS_JSON = "End your last message with your answer, as JSON in a code fence.";

const lastIndex = (entries: Entry[], role: Entry["role"]) => entries.findLastIndex((entry) => entry.role === role);

/** The first entry that an agent may not have read, though it has made the latest reply. */
export const firstUnread = (entries: Entry[]): number => lastIndex(entries, "assistant") + 1;

/** `unread` are the last of `entries`. With `cutShort` its last turn was interrupted, and with `lost` forgotten too. */
export function promptFor(setup: Setup, entries: Entry[], unread: Entry[], cutShort: boolean, lost = false): string {
  const replied = lastIndex(entries, "assistant");
  const opened = entries.findLastIndex((entry) => entry.role === "setup" && entry.conversation !== undefined);
  const begins = lost || replied < lastIndex(entries, "setup");
  const system = begins && systemOf(setup);
  const reply = entries[replied];
  const [call] = reply?.role === "assistant" ? reply.calls : [];
  const isSaid = (entry: Entry) => (entry.role === "user" || entry.role === "warning") && unread.includes(entry);
  const said = unread.flatMap((entry) => {
    if (entry.role === "user" || entry.role === "warning") return entry.text;
    // The agent has seen the results that its own tools gave.
    const ours = entry.role === "tool" && (entry.denied || wasInterrupted(entry));
    return ours ? `About your call ${call?.tool} ${cutMiddle(call?.args ?? "", 500)}: ${entry.text}` : [];
  });
  return [
    system && `<instructions>\n${system}\n</instructions>`,
    (lost || (replied >= 0 && replied < opened)) && recap(entries.filter((entry) => !isSaid(entry))),
    ...said,
    (said.length === 0 || (cutShort && call)) && CUT_SHORT,
    begins && setup.output && `${ANSWER_AS_JSON} It must fit this JSON Schema:\n${JSON.stringify(setup.output)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** For an agent that has lost the conversation, or never had it. */
function recap(entries: Entry[]): string {
  const lines = entries.flatMap((entry) => {
    if (entry.role === "setup") return [];
    const calls = entry.role === "assistant" ? entry.calls.map(({ tool, args }) => `\n${tool} ${args}`).join("") : "";
    return `[${entry.role}] ${entry.role === "user" ? entry.text : cutMiddle(entry.text + calls, RECAP.each)}`;
  });
  return `This is your conversation so far:\n<conversation>\n${cutMiddle(lines.join("\n"), RECAP.all)}\n</conversation>`;
}
