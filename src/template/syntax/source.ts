import { lazily } from "../../core/cached.js";
import { fail } from "../bounds.js";
import { ExpressionParser } from "./expressions.js";
import { TemplateParser } from "./statements.js";

const MAX_SOURCE = 8 * 1024 * 1024;
const CACHED_SOURCES = 500;
const CACHED_CHARACTERS = 2_000_000;

/** The text of a template or a condition, parsed when first needed. */
export class Source {
  private readonly text: string;
  readonly program = lazily(() => new TemplateParser(this.text).program());
  /** The text as one expression in Python's syntax. */
  readonly expression = lazily(() => new ExpressionParser(this.text, true).alone());

  constructor(written: string) {
    if (written.length > MAX_SOURCE)
      fail(`The template is too long: the limit is ${MAX_SOURCE / 1024 / 1024} Mi characters.`);
    this.text = written.replace(/\r\n?/g, "\n");
  }

  position(at: number) {
    const before = this.text.slice(0, at);
    return { line: before.split("\n").length, column: at - before.lastIndexOf("\n") };
  }
}

// Parsing spends no steps, so a render ends the same way whether or not its source was here.
const cache = new Map<string, Source>();
let cachedCharacters = 0;

export function sourceOf(written: string): Source {
  const known = cache.get(written);
  if (known) return known;
  const source = new Source(written);
  cache.set(written, source);
  cachedCharacters += written.length;
  for (const oldest of cache.keys()) {
    if (cache.size <= CACHED_SOURCES && cachedCharacters <= CACHED_CHARACTERS) break;
    cache.delete(oldest);
    cachedCharacters -= oldest.length;
  }
  return source;
}
