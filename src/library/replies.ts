import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "@temporalio/client";
import { LRUCache } from "lru-cache";
import type { CurfewEvent, Draft, StreamedText } from "../core/events.js";
import { HistoryReader } from "../history/reader.js";

export type ReplyPiece = { at: number } & ({ type: "text"; text: string } | { type: "text_restart" });

/** About how many bytes of pieces are kept for readers that have yet to come. */
const KEPT_BYTES = 32 * 2 ** 20;
const BYTES_A_PIECE = 80;

/**
 * The pieces of the latest replies that this process's worker has streamed. The oldest replies are dropped whole, so a
 * reader gets a reply's pieces from the first or not at all.
 */
export class Replies extends EventEmitter<{ grew: [session: string] }> {
  private readonly kept: LRUCache<string, { pieces: ReplyPiece[]; bytes: number }>;

  constructor(maxSize = KEPT_BYTES) {
    super();
    this.setMaxListeners(0);
    this.kept = new LRUCache({ maxSize, sizeCalculation: ({ bytes }) => bytes });
  }

  add(piece: StreamedText): void {
    const key = `${piece.turn}:${piece.session}`;
    const first = piece.type === "text" && piece.first;
    const reply = this.kept.get(key) ?? (first ? { pieces: [], bytes: 0 } : undefined);
    if (!reply) return;
    const at = Date.now();
    // A reply that was finished may be asked for again too, if Temporal never got it.
    if ((first || piece.type === "text_restart") && reply.pieces.at(-1)?.type === "text")
      reply.pieces.push({ at, type: "text_restart" });
    if (piece.type === "text") reply.pieces.push({ at, type: "text", text: piece.text });
    const bytes = BYTES_A_PIECE + (piece.type === "text" ? 2 * piece.text.length : 0);
    this.kept.set(key, { pieces: reply.pieces, bytes: reply.bytes + bytes });
    this.emit("grew", piece.session);
  }

  /** The list grows as the reply does. */
  pieces(session: string, turn: number): readonly ReplyPiece[] | undefined {
    return this.kept.peek(`${turn}:${session}`)?.pieces;
  }
}

const POLL_MS = 100;

/**
 * The text of a session with `stream`, from any process. It is in the last heartbeat of the model call, and in no
 * history, so this looks at the session's heartbeats for as long as its events show that it waits for a reply.
 */
export class Drafts extends Replies {
  private readonly reader: HistoryReader;
  private polling?: AbortController;
  private seen = { attempt: "", length: 0 };

  constructor(
    client: Client,
    readonly session: string,
  ) {
    super();
    this.reader = new HistoryReader(client);
  }

  note(event: CurfewEvent): void {
    if (event.id !== this.session) return;
    const replied = event.type === "message" && event.message.role === "assistant";
    if (replied || event.type === "ended") this.stop();
    if (event.type !== "progress" || this.polling) return;
    this.polling = new AbortController();
    void this.poll(this.polling.signal);
  }

  stop(): void {
    this.polling?.abort();
    this.polling = undefined;
  }

  /** A look that fails loses nothing: the next has the text, or else the reply's message does. */
  private async poll(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const draft = await this.reader.client.withAbortSignal(signal, () => this.look()).catch(() => undefined);
      if (draft && !signal.aborted) this.take(draft);
      await sleep(POLL_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  private async look(): Promise<Draft | undefined> {
    const { session: id, reader } = this;
    const pending = (await reader.describe(id))?.pending.pendingActivities ?? [];
    const call = pending.find(({ activityType }) => activityType?.name === "curfewModel");
    return call && reader.payloads.value(call.heartbeatDetails, { id, activityId: call.activityId ?? undefined });
  }

  private take({ turn, attempt, from, text }: Draft): void {
    const first = attempt !== this.seen.attempt;
    const had = first ? 0 : this.seen.length;
    // Half of a character waits for its other half.
    const piece = had < from ? "" : text.slice(had - from).replace(/[\ud800-\udbff]$/, "");
    if (piece === "") return;
    this.seen = { attempt, length: had + piece.length };
    this.add({ type: "text", session: this.session, root: this.session, turn, text: piece, first });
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
