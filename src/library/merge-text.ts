import type { CurfewEvent } from "../core/events.js";
import { Drafts } from "./drafts.js";
import type { Replies, ReplyPiece } from "./replies.js";

/** How far a reader has come in the reply that a session is waiting for. */
interface ReplyProgress {
  turn: number;
  /** Held, so that a reply that is being read cannot be dropped. */
  pieces?: readonly ReplyPiece[];
  read: number;
  /** The text that was given since the last restart. */
  shown: string;
}

/**
 * Puts streamed text among the events of a history. The history lags behind the text, so a reply's pieces wait for the
 * `progress` that shows its model call, and all come before its `message`. Those since the last restart add up to it.
 */
export async function* mergeText(
  history: AsyncIterator<CurfewEvent>,
  replies: Replies,
): AsyncGenerator<CurfewEvent, void, undefined> {
  const drafts = replies instanceof Drafts ? replies : undefined;
  const positions = new Map<string, ReplyProgress>();
  const changed = new Set<string>();
  let wake = (): void => undefined;
  const onGrew = (session: string): void => {
    if (!positions.has(session)) return;
    changed.add(session);
    wake();
  };
  replies.on("grew", onGrew);
  try {
    for (;;) {
      const next = history.next();
      let settled = false;
      const settle = (): void => {
        settled = true;
        wake();
      };
      next.then(settle, settle);
      while (!settled) {
        if (changed.size === 0) await new Promise<void>((resolve) => (wake = resolve));
        const sessions = [...changed];
        changed.clear();
        for (const id of sessions) yield* unread(id, positions.get(id), replies);
      }
      const { done, value: event } = await next;
      if (done) return;
      drafts?.note(event);
      yield* before(event, positions, replies, event.id === drafts?.session);
      yield event;
      if (event.type === "progress") changed.add(event.id);
    }
  } finally {
    replies.off("grew", onGrew);
    drafts?.stop();
  }
}

/** Moves the progress of the event's session, and gives the pieces that must come first. `drafted`: they come from heartbeats. */
function* before(
  event: CurfewEvent,
  positions: Map<string, ReplyProgress>,
  replies: Replies,
  drafted: boolean,
): Generator<CurfewEvent> {
  const { id, at } = event;
  const progress = positions.get(id);
  if (event.type === "progress") {
    const turn = event.counters.iterations;
    if (progress?.turn !== turn) positions.set(id, { turn, read: 0, shown: "" });
    return;
  }
  const reply = event.type === "message" && event.message.role === "assistant" ? event.message : undefined;
  if (!progress || !(reply || event.type === "ended")) return;
  yield* unread(id, progress, replies);
  positions.delete(id);
  const { shown } = progress;
  if (!reply || shown === reply.text || (shown === "" && !drafted)) return;
  // The end of a reply comes after its last heartbeat. Otherwise, the attempt that counted was another worker's.
  const goesOn = drafted && reply.text.startsWith(shown);
  if (!goesOn) yield { id, at, type: "text_restart" };
  if (reply.text) yield { id, at, type: "text", text: reply.text.slice(goesOn ? shown.length : 0) };
}

function* unread(id: string, progress: ReplyProgress | undefined, replies: Replies): Generator<CurfewEvent> {
  if (!progress) return;
  progress.pieces ??= replies.pieces(id, progress.turn);
  for (let piece = progress.pieces?.[progress.read]; piece; piece = progress.pieces?.[++progress.read]) {
    progress.shown = piece.type === "text" ? progress.shown + piece.text : "";
    yield { id, ...piece, at: new Date(piece.at).toISOString() };
  }
}
