// A server that does not parse a model's thinking leaves it in the reply's text, between tags.
import { tryParseJson } from "../../src/core/json.js";

const OPENING = String.raw`<(?:\w+:)?(?:think|thinking|thought)>|\[THINK\]|◁think▷|<\|channel\|>analysis`;
const CLOSING = String.raw`<\/(?:\w+:)?(?:think|thinking|thought)>|\[\/THINK\]|◁\/think▷|<\|channel\|>final<\|message\|>`;
const OPENS = new RegExp(String.raw`^\s*(?:${OPENING})`);
const CLOSES = new RegExp(CLOSING);
const ANY_OPENING = new RegExp(OPENING);
/** Longer than any tag. */
const TAG_CHARS = 40;

/** Whether what follows `before` is in a code span or a fence. */
export function isInCode(before: string): boolean {
  const fences = before.split("```");
  const line = fences.at(-1)?.split("\n").at(-1) ?? "";
  return fences.length % 2 === 0 || line.split("`").length % 2 === 0;
}

/** How much of the start of `text` is one block of thinking. A tag that a sentence or a sample mentions starts none. */
function blockLength(text: string): number {
  const [opening, closing] = [OPENS.exec(text), CLOSES.exec(text)];
  if (!closing) return opening && !/^ [a-z]/.test(text.slice(opening[0].length)) ? text.length : 0;
  const before = text.slice(0, closing.index);
  const end = closing.index + closing[0].length;
  if (opening) return /^ (and|or) $/.test(before.slice(opening[0].length)) ? 0 : end;
  // Where the chat template writes the opening tag, the reply has only the closing one.
  const quoted = /["'“‘(]$/.test(before) && /^["'”’)]/.test(text.slice(end));
  const inSentence = /[\p{L},:] $/u.test(before.slice(-2));
  const mentioned = quoted || inSentence || ANY_OPENING.test(before) || isInCode(before);
  return mentioned || tryParseJson(text) !== undefined ? 0 : end;
}

/** `text` without the thinking that it starts with. */
export function withoutThinking(text: string): string {
  let rest = text.slice(blockLength(text));
  while (rest !== text && OPENS.test(rest) && blockLength(rest) > 0) rest = rest.slice(blockLength(rest));
  return rest === text ? text : rest.trimStart();
}

/** Passes on text that arrives in pieces, less a block of thinking that opens it. A short text may be held back. */
export function skipThinking(pass: (piece: string) => void): (piece: string) => void {
  let state: "start" | "thinking" | "after" | "answer" = "start";
  let held = "";
  return (piece) => {
    held += piece;
    if (state === "start" && OPENS.test(held)) state = "thinking";
    else if (state === "start" && (held.length > TAG_CHARS || /^\s*[^\s<[◁]/.test(held))) state = "answer";
    if (state === "thinking") {
      const closing = CLOSES.exec(held);
      held = closing ? held.slice(closing.index + closing[0].length) : held.slice(-TAG_CHARS);
      if (closing) state = "after";
    }
    if (state === "after") {
      held = held.trimStart();
      if (held) state = "answer";
    }
    if (state !== "answer") return;
    pass(held);
    held = "";
  };
}
