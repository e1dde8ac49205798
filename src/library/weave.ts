import type { CurfewEvent } from "../core/events.js";
import type { Piece, Replies } from "./replies.js";

/** How far a reader has come in the reply that a session is waiting for. */
interface Cursor {
  turn: number;
  /** Held, so that a reply that is being read cannot be dropped. */
  pieces?: readonly Piece[];
  read: number;
  /** The text that was given since the last restart. */
  shown: string;
}

/**
 * Puts streamed text among the events of a history. The history lags behind the text, so a reply's pieces wait for the
 * `progress` that shows its model call, and all come before its `message`. Those since the last restart add up to it.
 */
export async function* weave(
  history: AsyncIterator<CurfewEvent>,
  replies: Replies,
): AsyncGenerator<CurfewEvent, void, undefined> {
  const cursors = new Map<string, Cursor>();
  const stirred = new Set<string>();
  let wake = (): void => undefined;
  const unlisten = replies.listen((session) => {
    if (!cursors.has(session)) return;
    stirred.add(session);
    wake();
  });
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
        if (stirred.size === 0) await new Promise<void>((resolve) => (wake = resolve));
        const sessions = [...stirred];
        stirred.clear();
        for (const id of sessions) yield* unread(id, cursors.get(id), replies);
      }
      const { done, value: event } = await next;
      if (done) return;
      yield* before(event, cursors, replies);
      yield event;
      if (event.type === "progress") stirred.add(event.id);
    }
  } finally {
    unlisten();
  }
}

/** Moves the cursor of the event's session, and gives the pieces that must come first. */
function* before(event: CurfewEvent, cursors: Map<string, Cursor>, replies: Replies): Generator<CurfewEvent> {
  const { id, at } = event;
  const cursor = cursors.get(id);
  if (event.type === "progress") {
    const turn = event.counters.iterations;
    if (cursor?.turn !== turn) cursors.set(id, { turn, read: 0, shown: "" });
    return;
  }
  const reply = event.type === "message" && event.message.role === "assistant" ? event.message : undefined;
  if (!cursor || !(reply || event.type === "ended")) return;
  yield* unread(id, cursor, replies);
  cursors.delete(id);
  if (!reply || cursor.shown === "" || cursor.shown === reply.text) return;
  // The attempt that counted was another worker's.
  yield { id, at, type: "text_restart" };
  if (reply.text) yield { id, at, type: "text", text: reply.text };
}

function* unread(id: string, cursor: Cursor | undefined, replies: Replies): Generator<CurfewEvent> {
  if (!cursor) return;
  cursor.pieces ??= replies.pieces(id, cursor.turn);
  for (let piece = cursor.pieces?.[cursor.read]; piece; piece = cursor.pieces?.[++cursor.read]) {
    cursor.shown = piece.type === "text" ? cursor.shown + piece.text : "";
    yield { id, ...piece, at: new Date(piece.at).toISOString() };
  }
}
