// Spots a reply that repeats itself without end. Only exact repetition counts, so rows that differ in a digit never do.

/** So many characters at the reply's end must be one passage over and over. */
const SPAN = 32_000;
/** Less is enough where the limit on output tokens has cut the reply, since it is lost anyway. */
const SPAN_IF_CUT = 2000;
const FEWEST_TIMES = 4;
const LOOK_EVERY = 2000;
const PROBE = 256;

export class RunawayWatch {
  /** How many characters have come. */
  length = 0;
  #tail = "";
  #unseen = 0;
  /** How many of the last characters have come in small pieces. What comes whole has had an end. */
  #streamed = 0;

  /** Takes a piece of the reply's text, thinking or arguments, and gives the passage if it is being repeated. */
  add(piece: string): string | undefined {
    this.length += piece.length;
    this.#tail += piece;
    this.#unseen += piece.length;
    this.#streamed = piece.length > SPAN / 2 ? 0 : this.#streamed + piece.length;
    if (this.#unseen < LOOK_EVERY) return undefined;
    this.#unseen = 0;
    this.#tail = this.#tail.slice(-SPAN);
    return this.#streamed >= SPAN ? this.#passage(SPAN) : undefined;
  }

  /** The passage, if any, that a reply was repeating when it ran out of tokens. */
  atLimit(): string | undefined {
    return this.#passage(SPAN_IF_CUT);
  }

  #passage(span: number): string | undefined {
    const tail = this.#tail.slice(-span);
    if (tail.length < span) return undefined;
    const period = span - PROBE - tail.lastIndexOf(tail.slice(-PROBE), span - PROBE - 1);
    const repeats = period * FEWEST_TIMES <= span && tail.endsWith(tail.slice(0, -period));
    return repeats ? tail.slice(-period) : undefined;
  }
}
