import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import type { Draft } from "../../src/core/events.js";

/** Keeps a heartbeat under the size at which it would go to the payload store. */
const DRAFT_CHARS = 20_000;

/** Hands models' text, as it arrives, to listeners in this process. None of it enters a history. */
export class TextStreams extends EventEmitter<{ piece: [session: string, Draft] }> {
  /** By session, for heartbeats to carry to other processes. Each change makes a new object. */
  readonly drafts = new Map<string, Draft>();

  /** Marks the start of an attempt. `end` takes the reply's text, and makes up for what the pieces lacked or had too many. */
  begin(session: string, turn: number, shared = false) {
    let written = "";
    let attempt = "";
    const restart = (): void => {
      [written, attempt] = ["", randomUUID()];
      this.emit("piece", session, { turn, attempt, from: 0, text: "" });
    };
    const write = (text: string): void => {
      this.emit("piece", session, { turn, attempt, from: written.length, text });
      written += text;
      const from = Math.max(0, written.length - DRAFT_CHARS);
      if (shared) this.drafts.set(session, { turn, attempt, from, text: written.slice(from) });
    };
    restart();
    return {
      write,
      end: (text: string): void => {
        if (!text.startsWith(written)) restart();
        write(text.slice(written.length));
      },
    };
  }
}
