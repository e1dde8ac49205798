import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import type { Draft, StreamedText } from "../../src/core/events.js";

/** Keeps a heartbeat under the size at which it would go to the payload store. */
const DRAFT_CHARS = 20_000;

/** Hands models' text, as it arrives, to listeners in this process. None of it enters a history. */
export class TextStreams extends EventEmitter<{ piece: [StreamedText] }> {
  /** Sessions whose last attempt wrote some text and gave no reply. */
  private readonly unfinished = new Set<string>();

  /** By session, for heartbeats to carry to other processes. Each change makes a new object. */
  readonly drafts = new Map<string, Draft>();

  /** Marks the start of an attempt. `end` takes the reply's text, and makes up for what the pieces lacked or had too many. */
  begin(session: string, root: string, turn: number, shared = false) {
    let written = "";
    let attempt = "";
    const restart = (): void => {
      attempt = shared ? randomUUID() : "";
      if (this.unfinished.delete(session)) this.emit("piece", { type: "text_restart", session, root, turn });
      written = "";
    };
    const write = (text: string): void => {
      const first = written === "";
      written += text;
      const from = Math.max(0, written.length - DRAFT_CHARS);
      if (shared) this.drafts.set(session, { turn, attempt, from, text: written.slice(from) });
      if (this.listenerCount("piece") === 0 || text === "") return;
      this.unfinished.add(session);
      this.emit("piece", { type: "text", session, root, turn, text, first });
    };
    restart();
    return {
      write,
      end: (text: string): void => {
        if (!text.startsWith(written)) restart();
        write(text.slice(written.length));
        this.unfinished.delete(session);
      },
    };
  }
}
