import { oneLine } from "../../core/text.js";
import { failAt } from "../bounds.js";
import { Lexer, type Token } from "./lexer.js";

/** Brackets and blocks inside one another. Jinja itself runs out of stack sooner. */
const MAX_NESTING = 100;

export class TokenCursor {
  private readonly tokens: Token[];
  private readonly end: Token;
  private index = 0;
  private nesting = 0;

  constructor(
    source: string,
    /** Read one expression with Python's syntax, as a bare `when` has. */
    protected readonly python = false,
  ) {
    this.tokens = new Lexer(source, python).all();
    this.end = { kind: "end", text: "", at: source.length };
  }

  protected peek(ahead = 0): Token {
    return this.tokens[this.index + ahead] ?? this.end;
  }

  protected next(): Token {
    return this.tokens[this.index++] ?? this.end;
  }

  /** Whether the token is this word, operator or delimiter. */
  protected sees(text: string, ahead = 0): boolean {
    const token = this.peek(ahead);
    return token.text === text && token.kind !== "text";
  }

  /** Passes these tokens if all of them come next. */
  protected skip(first: string, second?: string): boolean {
    if (!this.sees(first) || (second !== undefined && !this.sees(second, 1))) return false;
    this.index += second === undefined ? 1 : 2;
    return true;
  }

  protected expect(text: string): void {
    if (!this.skip(text)) this.unexpected(`"${text}"`);
  }

  protected name(): string {
    return this.peek().kind === "name" ? this.next().text : this.unexpected("a name");
  }

  protected unexpected(wanted: string): never {
    const { kind, text, at } = this.peek();
    const found = kind === "end" ? "the end" : `"${oneLine(text, 40)}"`;
    return failAt(at, `Expected ${wanted}, but found ${found}.`, text === "=" ? 'To compare, write "==".' : undefined);
  }

  protected nested<T>(parse: () => T): T {
    if (++this.nesting > MAX_NESTING) failAt(this.peek().at, `Nested more than ${MAX_NESTING} levels deep.`);
    const result = parse();
    this.nesting--;
    return result;
  }

  /** Items between commas, up to and including `closer`. A comma may follow the last. */
  protected until<T>(closer: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.skip(closer)) {
      items.push(item());
      if (!this.sees(closer) && !this.skip(",")) this.unexpected(`"," or "${closer}"`);
    }
    return items;
  }
}
