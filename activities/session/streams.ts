import type { StreamedText } from "../../src/core/events.js";
/** Hands models' text, as it arrives, to listeners in this process. None of it enters a history. */
export class TextStreams {
  private readonly listeners = new Set<(piece: StreamedText) => void>();
  /** Sessions whose last attempt wrote some text and gave no reply. */
  private readonly unfinished = new Set<string>();

  /** Gives the function that ends the listening. */
  listen(listener: (piece: StreamedText) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Marks the start of an attempt. `end` takes the reply's text, and makes up for what the pieces lacked or had too many. */
  begin(session: string, root: string, turn: number): { write(piece: string): void; end(text: string): void } {
    let written = "";
    const restart = (): void => {
      if (this.unfinished.delete(session)) this.emit({ type: "text_restart", session, root, turn });
      written = "";
    };
    const write = (text: string): void => {
      const first = written === "";
      written += text;
      if (this.listeners.size === 0 || text === "") return;
      this.unfinished.add(session);
      this.emit({ type: "text", session, root, turn, text, first });
    };
    restart();
    return {
      write,
      end: (text) => {
        if (!text.startsWith(written)) restart();
        write(text.slice(written.length));
        this.unfinished.delete(session);
      },
    };
  }

  private emit(piece: StreamedText): void {
    for (const listener of this.listeners) listener(piece);
  }
}
