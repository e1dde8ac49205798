import { EventEmitter } from "node:events";
import { LRUCache } from "lru-cache";
import type { StreamedText } from "../core/events.js";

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
