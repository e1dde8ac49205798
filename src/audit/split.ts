// Cuts a stream of JSON or JSON Lines into its objects, so that only one is in memory at a time.
import { messageOf } from "../core/errors.js";
import { oneLine } from "../core/text.js";

export type JsonPiece =
  /** An object at the top, or an object or array within an array at the top. */
  | { kind: "value"; value: unknown; line: number }
  /** An array at the top begins or ends. An array that is cut short ends with `broken`. */
  | { kind: "open" | "close"; line: number }
  | { kind: "broken"; line: number; problem: string; endsArray: boolean };

/** Well under the longest string that Node can make. */
const LONGEST_VALUE = 256 * 2 ** 20;
const IN_STRING = /["\\\n]/g;
const IN_VALUE = /["{}[\]\n]/g;

export class Splitter {
  private pieces: JsonPiece[] = [];
  private line = 1;
  private atLineStart = true;
  /** The rest of this line is beyond saving. */
  private skipping = false;
  /** The open array at the top, which is `spread` if its items may start new lines, as they may not in JSON Lines. */
  private array: { line: number; spread: boolean } | undefined;
  private value: { line: number; parts: string[]; length: number; depth: number } | undefined;
  private inString = false;
  private escaped = false;
  /** Whether some value stood on a line of its own, which makes this JSON Lines. */
  private lineByLine = false;

  async *split(chunks: AsyncIterable<string>): AsyncGenerator<JsonPiece> {
    for await (const text of chunks) {
      for (let at = 0; at < text.length; ) {
        if (this.atLineStart) this.startLine(text.charAt(at));
        if (this.skipping && text[at] !== "\n") at++;
        else at = this.value ? this.within(text, at) : this.between(text, at);
      }
      yield* this.pieces.splice(0);
    }
    this.abandon();
    yield* this.pieces;
  }

  /** Pretty-printed JSON indents what is nested, so a bracket in the first column starts a new value. */
  private startLine(first: string): void {
    this.atLineStart = false;
    if (first !== "{" && first !== "[") return;
    const unindented = !this.lineByLine && /^[{[]\r?\n/.test(this.value?.parts[0] ?? "");
    if (this.value ? !unindented : !this.array?.spread) this.abandon();
  }

  private newLine(): void {
    this.line++;
    this.atLineStart = true;
    this.skipping = false;
  }

  private between(text: string, at: number): number {
    const char = text.charAt(at);
    if (char === "{" || (char === "[" && this.array)) {
      this.value = { line: this.line, parts: [], length: 0, depth: 0 };
      return at;
    }
    if (char === "\n") {
      if (this.array && !this.lineByLine) this.array.spread = true;
      this.newLine();
    } else if (char === "[") {
      this.array = { line: this.line, spread: false };
      this.pieces.push({ kind: "open", line: this.line });
    } else if (char === "]" && this.array) {
      this.lineByLine ||= this.array.line === this.line;
      this.array = undefined;
      this.pieces.push({ kind: "close", line: this.line });
    } else if (!/[\s,]/.test(char)) {
      const found = oneLine(text.slice(at, at + 40).split("\n")[0] ?? "", 30);
      const endsArray = this.array?.spread === false;
      if (endsArray) this.array = undefined;
      this.broken(this.line, `expected a JSON object, not ${found}`, endsArray);
      this.skipping = true;
    }
    return at + 1;
  }

  /** Reads on to the end of the value, of the line or of the text. */
  private within(text: string, from: number): number {
    const value = this.value as NonNullable<Splitter["value"]>;
    let at = from;
    let closed = false;
    while (at < text.length && !closed && !this.atLineStart) {
      if (this.escaped && text[at] !== "\n") at++;
      this.escaped = false;
      const next = this.inString ? IN_STRING : IN_VALUE;
      next.lastIndex = at;
      const char = next.exec(text)?.[0];
      at = char === undefined ? text.length : next.lastIndex;
      if (char === "\\") this.escaped = true;
      else if (char === '"') this.inString = !this.inString;
      else if (char === "{" || char === "[") value.depth++;
      else if (char === "}" || char === "]") closed = --value.depth === 0;
      else if (char === "\n") {
        this.inString = false;
        this.newLine();
      }
    }
    value.length += at - from;
    if (value.length <= LONGEST_VALUE) value.parts.push(text.slice(from, at));
    if (closed) this.finish(value);
    else if (this.atLineStart && value.parts.length === 2) value.parts = [value.parts.join("")];
    return at;
  }

  private finish({ line, parts, length }: NonNullable<Splitter["value"]>): void {
    this.value = undefined;
    if (!this.array) this.lineByLine ||= line === this.line;
    if (length > LONGEST_VALUE) {
      this.broken(line, "one JSON object is over 256 MB");
      return;
    }
    const text = parts.join("");
    try {
      this.pieces.push({ kind: "value", value: JSON.parse(text), line });
    } catch (error) {
      const position = Number(/at position (\d+)/.exec(messageOf(error))?.[1] ?? 0);
      const problem = `not valid JSON: ${oneLine(messageOf(error).replace(/ in JSON at position.*/, ""), 100)}`;
      this.broken(line + text.slice(0, position).split("\n").length - 1, problem);
    }
  }

  private broken(line: number, problem: string, endsArray = false): void {
    this.pieces.push({ kind: "broken", line, problem, endsArray });
  }

  private abandon(): void {
    const line = (this.value ?? this.array)?.line;
    if (line === undefined) return;
    this.broken(line, "the JSON that starts here is cut short", this.array !== undefined);
    this.value = this.array = undefined;
    this.inString = this.escaped = false;
  }
}
