// Images and PDFs. An attachment is a file's bytes in base64. Its type is read from them, since providers refuse a wrong one.
import type { ToolResult } from "./stored/index.js";
import { plural } from "./text.js";

/** The most that a message may have, and a request. In base64 it is within the 20 MB that Gemini takes. */
export const ROOM = { count: 20, bytes: 12_000_000 };

const SIGNATURES = Object.entries({
  "image/png": /^iVBORw0KGg/,
  "image/jpeg": /^\/9j\//,
  "image/gif": /^R0lGOD[dl]h/,
  "image/webp": /^UklGR.{7}RUJQ/,
  "application/pdf": /^JVBERi[0-3]/,
});

/** Undefined for a type that models do not take. The first 12 bytes decide. */
export function mediaTypeOf(data: string): string | undefined {
  return SIGNATURES.find(([, signature]) => signature.test(data))?.[0];
}

export const isPdf = (data: string): boolean => mediaTypeOf(data) === "application/pdf";

const byteLength = (data: string): number =>
  Math.floor((data.length * 3) / 4) - (data.endsWith("==") ? 2 : Number(data.endsWith("=")));

export const bytesIn = (attachments: readonly string[] = []): number =>
  attachments.reduce((sum, data) => sum + byteLength(data), 0);

const fitsIn = (attachments: readonly string[], share = 1): boolean =>
  attachments.length <= ROOM.count * share && bytesIn(attachments) <= ROOM.bytes * share;

/** A guess. Providers scale an image to about this many tokens, and a PDF's size only hints at its pages. */
export const tokensIn = (attachments: readonly string[] = []): number =>
  attachments.reduce((sum, data) => sum + 1600 * (isPdf(data) ? Math.min(20, Math.ceil(data.length / 1e5)) : 1), 0);

/** `text` with a line for each attachment, which is all that people are shown of it. */
export function withPlaceholders(text: string, attachments: readonly string[]): string {
  const lines = attachments.map((data) => {
    const type = mediaTypeOf(data) ?? "binary";
    return `[${type.startsWith("image/") ? "image" : "file"}: ${type}, ${plural(byteLength(data), "byte")}]`;
  });
  return [text, ...lines].filter(Boolean).join("\n");
}

export const TOO_LARGE = `is too large: one message may have ${ROOM.count} attachments, of ${ROOM.bytes / 1e6} MB in all`;

/** The attachments that can go to a model in one message, and what is wrong with each of the others. */
export function sift(attachments: readonly string[], room = ROOM.bytes): { kept: string[]; problems: string[] } {
  const [kept, problems]: [string[], string[]] = [[], []];
  for (const [at, data] of attachments.entries()) {
    const say = (problem: string) => problems.push(`Attachment ${at + 1} ${problem}.`);
    if (!fitsIn([...kept, data])) say(TOO_LARGE);
    else if (data.length % 4 || /[^A-Za-z0-9+/=]|=[^=]|===/.test(data)) say("is not in base64");
    else if (!mediaTypeOf(data)) say("is not a PNG, JPEG, GIF, WebP or PDF");
    else if (bytesIn([...kept, data]) > room) say("is too large to come beside other results: make this call alone");
    else kept.push(data);
  }
  return { kept, problems };
}

/** `result` with a note for the model in place of the attachments that cannot be sent. `room` is a `ToolRun`'s. */
export function sifted({ attachments = [], ...result }: ToolResult, room?: number): ToolResult {
  if (room === undefined) return result;
  const { kept, problems } = sift(attachments, room);
  const notes = problems.slice(0, 3).map((problem) => `\n[${problem} You cannot see it.]`);
  if (problems.length > 3) notes.push(`\n[Nor can you see ${problems.length - 3} more.]`);
  return { ...result, text: result.text + notes.join(""), ...(kept.length > 0 && { attachments: kept }) };
}

type Holder = { role: string; attachments?: string[] };

const attachmentsOf = ({ attachments = [] }: Holder): string[] => attachments;

/**
 * The messages whose attachments no longer fit in a request: old results before any prompt. They go half a request's
 * worth at a time, since each change to an old message spoils the provider's cache.
 */
export function crowdedOut<Message extends Holder>(messages: readonly Message[]): Set<Message> {
  const held: Message[] = [];
  const out = new Set<Message>();
  const fits = (share: number) => fitsIn(held.flatMap(attachmentsOf), share);
  for (const message of messages.filter(({ attachments }) => attachments)) {
    held.push(message);
    if (fits(1)) continue;
    while (held.length > 1 && !fits(0.5)) {
      const result = held.findIndex((each) => each.role === "tool" && each !== message);
      if (result === -1 && fits(1)) break;
      for (const each of held.splice(Math.max(result, 0), 1)) out.add(each);
    }
  }
  return out;
}

/** `message` with only the attachments `kept`, and a note that says `why` the model gets no others. */
export function keeping<Message extends Holder & { text: string }>(
  message: Message,
  kept: string[],
  why: string,
): Message {
  const lost = attachmentsOf(message).filter((data) => !kept.includes(data));
  if (lost.length === 0) return message;
  const what = kept.length > 0 ? "the PDFs of this message" : "what is attached to this message";
  const text = `${message.text}\n[You cannot see ${what}: ${why}]`;
  return { ...message, text, attachments: kept.length > 0 ? kept : undefined };
}

export const NO_ROOM = "it was left out to make room for newer attachments.";
