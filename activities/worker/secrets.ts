import { isObject } from "../../src/core/json.js";

const MARK = "[secret]";

/** A placeholder such as `ollama` or `not-needed` guards nothing, and blotting it out would change honest text. */
function isWorthHiding(secret: string): boolean {
  return secret.length >= 12 || (secret.length >= 8 && /\d/.test(secret));
}

/** Where the longest ending of `text` that `secret` starts with begins. */
function startOfPart(secret: string, text: string): number {
  let at = text.indexOf(secret.charAt(0), text.length - secret.length);
  while (at !== -1 && !secret.startsWith(text.slice(at))) at = text.indexOf(secret.charAt(0), at + 1);
  return at === -1 ? text.length : at;
}

/** Blots the worker's secrets out of what it returns, since a provider or a tool may echo one. */
export class Secrets {
  private hidden: string[] = [];

  get all(): string[] {
    return this.hidden;
  }

  add(secrets: readonly string[]): void {
    // Within JSON text, a secret may be escaped.
    const spellings = secrets.filter(isWorthHiding).flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
    this.hidden = [...new Set([...this.hidden, ...spellings])].sort((a, b) => b.length - a.length);
  }

  /** `value` with every text in it cleaned. */
  hide<Value>(value: Value): Value {
    if (this.hidden.length === 0) return value;
    if (typeof value === "string")
      return this.hidden.reduce((text, secret) => text.replaceAll(secret, MARK), value) as Value;
    if (Array.isArray(value)) return value.map((each) => this.hide(each)) as Value;
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, this.hide(each)])) as Value;
  }

  /** Cleans text that arrives in pieces, holding back an ending that may be the start of a secret. */
  filter(pass: (text: string) => void): (piece: string) => void {
    let held = "";
    return (piece) => {
      held = this.hide(held + piece);
      const safe = Math.min(held.length, ...this.hidden.map((secret) => startOfPart(secret, held)));
      if (safe > 0) pass(held.slice(0, safe));
      held = held.slice(safe);
    };
  }
}
