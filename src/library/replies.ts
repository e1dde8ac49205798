// Streamed text. It is in no history, so it comes from this process's worker, or from a model call's heartbeats.
import { addAbortListener, EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "@temporalio/client";
import { LRUCache } from "lru-cache";
import type { CurfewEvent, Draft } from "../core/events.js";
import { iso } from "../history/executions.js";
import { HistoryReader } from "../history/reader.js";
import type { Weave } from "../readers/follow.js";

export type ReplyPiece = { at: number } & ({ type: "text"; text: string } | { type: "text_restart" });

/** About how many bytes of pieces are kept for readers that have yet to come. */
const KEPT_BYTES = 32 * 2 ** 20;
const BYTES_A_PIECE = 80;
const POLL_MS = 100;

/** The pieces of the latest replies. The oldest replies are dropped whole, so a reader gets all of a reply's pieces or none. */
export class Replies extends EventEmitter<{ grew: [session: string] }> {
  /** `length` is that of the latest attempt's text. */
  private readonly kept: LRUCache<string, { pieces: ReplyPiece[]; bytes: number; attempt: string; length: number }>;

  constructor(maxSize = KEPT_BYTES) {
    super();
    this.setMaxListeners(0);
    this.kept = new LRUCache({ maxSize, sizeCalculation: ({ bytes }) => bytes });
  }

  /** Keeps what is new in a draft, unless there is a gap before it. */
  add(session: string, { turn, attempt, from, text }: Draft): void {
    const key = `${turn}:${session}`;
    const reply = this.kept.get(key);
    const had = reply?.attempt === attempt ? reply.length : 0;
    const fresh = had < from ? "" : text.slice(had - from);
    const { pieces = [], bytes = 0 } = reply ?? {};
    const restarts = had === 0 && pieces.at(-1)?.type === "text";
    if (!restarts && !fresh) return;
    if (restarts) pieces.push({ at: Date.now(), type: "text_restart" });
    if (fresh) pieces.push({ at: Date.now(), type: "text", text: fresh });
    this.kept.set(key, {
      pieces,
      bytes: bytes + BYTES_A_PIECE + 2 * fresh.length,
      attempt,
      length: had + fresh.length,
    });
    this.emit("grew", session);
  }

  /** The list grows as the reply does. */
  pieces(session: string, turn: number): readonly ReplyPiece[] | undefined {
    return this.kept.peek(`${turn}:${session}`)?.pieces;
  }
}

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
 * The text of a `drafted` session is read from its heartbeats.
 */
export function withText(replies: Replies, drafted?: { client: Client; id: string }): Weave {
  return (write, signal) => {
    const awaited = new Map<string, ReplyProgress>();
    const writeUnread = (id: string): void => {
      const progress = awaited.get(id);
      if (!progress) return;
      progress.pieces ??= replies.pieces(id, progress.turn);
      for (const piece of progress.pieces?.slice(progress.read) ?? []) {
        progress.read++;
        progress.shown = piece.type === "text" ? progress.shown + piece.text : "";
        write({ id, ...piece, at: iso(piece.at) });
      }
    };
    /** The end of a reply comes after its last heartbeat. And the attempt that counted may have been another worker's. */
    const writeRest = ({ id, at }: CurfewEvent, reply: string): void => {
      const shown = awaited.get(id)?.shown ?? "";
      if (shown === "" && id !== drafted?.id) return;
      const goesOn = reply.startsWith(shown);
      const text = goesOn ? reply.slice(shown.length) : reply;
      if (!goesOn) write({ id, at, type: "text_restart" });
      if (text) write({ id, at, type: "text", text });
    };
    replies.on("grew", writeUnread);
    addAbortListener(signal, () => replies.off("grew", writeUnread));
    if (drafted) void pollDrafts(drafted.client, drafted.id, replies, () => awaited.has(drafted.id), signal);

    return (event) => {
      const { id } = event;
      const reply = event.type === "message" && event.message.role === "assistant" ? event.message : undefined;
      if (reply) writeRest(event, reply.text);
      if (reply || event.type === "ended") awaited.delete(id);
      write(event);
      if (event.type !== "progress" || awaited.get(id)?.turn === event.counters.iterations) return;
      awaited.set(id, { turn: event.counters.iterations, read: 0, shown: "" });
      writeUnread(id);
    };
  };
}

/** Reads the last heartbeat of a session's model call, whenever the session `waits` for a reply. */
async function pollDrafts(client: Client, id: string, replies: Replies, waits: () => boolean, signal: AbortSignal) {
  const reader = new HistoryReader(client);
  const look = async (): Promise<Draft | undefined> => {
    const pending = (await reader.describe(id))?.pending.pendingActivities ?? [];
    const call = pending.find(({ activityType }) => activityType?.name === "curfewModel");
    return call && reader.payloads.value(call.heartbeatDetails, { id, activityId: call.activityId ?? undefined });
  };
  while (!signal.aborted) {
    // A look that fails loses nothing: the next has the text, or else the reply's message does.
    const draft = waits() && (await client.withAbortSignal(signal, look).catch(() => undefined));
    // Half of a character waits for its other half.
    if (draft) replies.add(id, { ...draft, text: draft.text.replace(/[\ud800-\udbff]$/, "") });
    await sleep(POLL_MS, undefined, { signal }).catch(() => undefined);
  }
}
