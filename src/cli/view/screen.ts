import { createLogUpdate } from "log-update";

const REDRAW_MS = 200;

/** A terminal that has not been told its size says 0. */
export const terminalSize = () => ({ columns: process.stderr.columns || 80, rows: process.stderr.rows || 24 });

/** Standard error, with lines that stay above and, if there is something to draw, a part below that is redrawn. */
export class Screen {
  // A hidden cursor would stay hidden after a kill.
  private readonly update = createLogUpdate(process.stderr, { showCursor: true });
  private readonly timer?: NodeJS.Timeout;
  /** Lines that came while a person was typing. */
  private held?: string[];

  constructor(draw?: (size: ReturnType<typeof terminalSize>) => string[]) {
    if (draw)
      this.timer = setInterval(() => this.held || this.update(draw(terminalSize()).join("\n")), REDRAW_MS).unref();
  }

  write(lines: string): void {
    if (this.held) return void this.held.push(lines);
    this.update.clear();
    process.stderr.write(`${lines}\n`);
  }

  /** Leaves the terminal to a prompt, until `release`. */
  hold(): void {
    this.update.clear();
    this.held ??= [];
  }

  release(): void {
    const held = this.held ?? [];
    this.held = undefined;
    for (const lines of held) this.write(lines);
  }

  close(): void {
    clearInterval(this.timer);
    this.update.clear();
    this.release();
  }
}
