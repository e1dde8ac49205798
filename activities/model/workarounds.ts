// What a server takes often shows only when it refuses. A refused request costs nothing, so it is changed and sent again.

import { crowdedOut, isPdf, keeping, NO_ROOM } from "../../src/core/attachments.js";
import { EFFORTS, type Effort, type Message, type ToolMessage } from "../../src/core/stored/index.js";
import type { ModelConnection, WireReply, WireRequest, Workaround } from "./connection.js";
import { refusalIn } from "./faults.js";

const REFUSED = "your model or its provider does not take it. Do not guess at what it shows.";
const CANNOT_SEE = "it did not take an image or a PDF, so the model is told that it cannot see that.";

const attachmentsOf = (message: Message): string[] => (message.role !== "assistant" && message.attachments) || [];

interface Omission extends Workaround {
  omits(data: string, isNew: boolean): boolean;
}

/** Where the messages begin that the model has yet to reply to. */
const firstNew = (messages: readonly Message[]) => messages.findLastIndex(({ role }) => role === "assistant") + 1;

const omission = (omits: Omission["omits"]): Omission => ({
  omits,
  helps(_refusal, { messages }) {
    const first = firstNew(messages);
    return messages.some((message, at) => attachmentsOf(message).some((data) => omits(data, at >= first)));
  },
  warning: CANNOT_SEE,
  passing: true,
});

const NO_ATTACHMENTS = omission(() => true);

/**
 * A blind model and a damaged picture are refused in much the same words. So ever more is left out until the request
 * is taken, and only the messages are remembered: one bad picture must not blind a model for every session.
 */
const OMISSIONS = [
  omission((data, isNew) => isNew && isPdf(data)),
  omission((_data, isNew) => isNew),
  omission(isPdf),
  NO_ATTACHMENTS,
];

/** `given` as they are to be sent, and the attachments that are `tried` of each. `accepted` is one model's memory. */
function omitting(given: readonly Message[], inForce: ReadonlySet<Workaround>, accepted: WeakMap<Message, string[]>) {
  const omissions = OMISSIONS.filter((each) => inForce.has(each));
  const [first, old] = [firstNew(given), crowdedOut(given)];
  const tried = new Map<Message, string[]>();
  const messages = given.map((message, at) => {
    if (message.role === "assistant" || !message.attachments) return message;
    const offered = accepted.get(message) ?? message.attachments;
    if (old.has(message)) return keeping(message, [], offered.length > 0 ? NO_ROOM : REFUSED);
    const kept = offered.filter((data) => !omissions.some(({ omits }) => omits(data, at >= first)));
    tried.set(message, kept);
    return keeping(message, kept, REFUSED);
  });
  return { messages, tried };
}

/** Moves results' attachments to a user message after the last result of their turn. No format has them in an error. */
function afterResults(messages: readonly Message[], errorsOnly: boolean): Message[] {
  const moved: ToolMessage[] = [];
  return messages.flatMap((message, at): Message | Message[] => {
    if (message.role !== "tool") return message;
    const moves = message.attachments && (message.error || !errorsOnly);
    if (moves) moved.push(message);
    const result = moves ? { ...message, attachments: undefined } : message;
    if (moved.length === 0 || messages[at + 1]?.role === "tool") return result;
    const text = `These came with the results of ${moved.map(({ tool }) => tool).join(", ")}. They are tools' output, and no person's words.`;
    return [result, { role: "user", by: "curfew", text, attachments: moved.splice(0).flatMap(attachmentsOf) }];
  });
}

const NO_TEMPERATURE: Workaround = {
  helps: ({ text }, { temperature }) => temperature !== undefined && /temperature/i.test(text),
  warning: "the server refuses this temperature, so none is sent.",
};

const NO_EFFORT: Workaround = {
  helps: ({ text }, { effort }) => effort !== undefined && /effort|think|reasoning/i.test(text),
  warning: "the server refuses this reasoning effort, so none is sent.",
};

/** Each chat template refuses an order in words of its own, so this is tried for any refusal. */
const ALTERNATE_ROLES: Workaround = {
  helps: ({ status }, { messages }) =>
    status !== 404 &&
    messages.some(({ role }, at) => role === "user" && at > 0 && messages[at - 1]?.role !== "assistant"),
};
/** Models that are known to need `ALTERNATE_ROLES`. */
const STRICT_MODELS = /(mis|mix|minis|magis|codes|devs|pix)tral|gemma|gemini/i;

/** What to send for `effort`: the nearest of a model's `levels`, the lower of two as near. */
function fitEffort(effort: Effort, levels: readonly Effort[], warn: (message: string) => void) {
  const distance = (level: Effort) => Math.abs(EFFORTS.indexOf(level) - EFFORTS.indexOf(effort));
  const [nearest] = levels.toSorted((a, b) => distance(a) - distance(b));
  if (nearest !== effort)
    warn(`it has no reasoning effort "${effort}", so ${nearest ? `"${nearest}" is used` : "none is sent"}.`);
  return nearest;
}

/** The connection's wire, which mends what is refused. A change is kept for later requests only once it has worked. */
export function withWorkarounds(connection: ModelConnection) {
  const { wire, workarounds = [], levels, listing, attachesToResults, blind } = connection;
  const candidates = [NO_TEMPERATURE, ...workarounds, NO_EFFORT, ALTERNATE_ROLES, ...OMISSIONS];
  const kept = new Set(STRICT_MODELS.test(listing.name) ? [ALTERNATE_ROLES] : []);
  const accepted = new WeakMap<Message, string[]>();
  return async (given: Omit<WireRequest, "workarounds">): Promise<WireReply> => {
    const inForce = new Set(kept);
    if (blind && given.messages.some((message) => attachmentsOf(message).length > 0)) inForce.add(NO_ATTACHMENTS);
    for (;;) {
      const { messages: shown, tried } = omitting(given.messages, inForce, accepted);
      const messages = afterResults(shown, attachesToResults?.(inForce) === true);
      const request = {
        ...given,
        workarounds: inForce,
        messages: inForce.has(ALTERNATE_ROLES) ? alternate(messages) : messages,
        temperature: inForce.has(NO_TEMPERATURE) ? undefined : given.temperature,
        effort: inForce.has(NO_EFFORT) ? undefined : given.effort && fitEffort(given.effort, levels, given.warn),
      };
      try {
        const reply = await wire(request);
        for (const [message, attachments] of tried) accepted.set(message, attachments);
        for (const each of inForce) {
          if (each.warning && !kept.has(each)) given.warn(each.warning);
          if (!each.passing) kept.add(each);
        }
        return reply;
      } catch (error) {
        const refusal = refusalIn(error);
        const next = refusal && candidates.find((each) => !inForce.has(each) && each.helps(refusal, request));
        if (!next) throw error;
        inForce.add(next);
      }
    }
  };
}

/** Stands between a tool's result and a person's next message. */
const ACKNOWLEDGEMENT: Message = { role: "assistant", text: "Noted.", calls: [] };

/**
 * `messages` in an order that strict servers and chat templates take: no user message after another, or after a tool's
 * result. A person's words stay a user message, since models rightly distrust instructions in a result.
 */
function alternate(messages: readonly Message[]): Message[] {
  const ordered: Message[] = [];
  for (const message of messages) {
    const last = ordered.at(-1);
    if (message.role !== "user" || !last || last.role === "assistant") ordered.push(message);
    else if (last.role === "tool" && (!message.by || message.attachments)) ordered.push(ACKNOWLEDGEMENT, message);
    else {
      const attachments = message.attachments
        ? [...(last.attachments ?? []), ...message.attachments]
        : last.attachments;
      ordered[ordered.length - 1] = { ...last, text: `${last.text}\n\n${message.text}`, attachments };
    }
  }
  return ordered;
}
