import { BOUNDS } from "./bounds.js";

export type Env = Record<string, string | undefined>;

// The cap on the name keeps the search linear in a text full of "${".
const VARIABLE = /(\$?)\$\{([^}:]{1,256})(?::-([^}]*))?\}/g;
/** Stands for a "$" that later passes must leave alone. Unicode reserves it for such private use. */
const KEPT = "\ufdd0";

/** Expands `${NAME}` and `${NAME:-fallback}` until none is left but those unset. Undefined if `written` holds none. */
export function expandVariables(written: string, env: Env) {
  if (!written.includes("${")) return undefined;
  /** What each variable stood for, fallbacks included. */
  const used = new Map<string, string>();
  const unset = new Set<string>();
  let count = 0;
  let size = written.length;
  const replacement = ([match, escaped, name = "", fallback]: RegExpExecArray): string => {
    if (escaped) return KEPT + match.slice(2);
    // A dollar sign before a template, as in "${{ price }}".
    if (/^[{%]/.test(name)) return KEPT + match.slice(1);
    const value = (Object.hasOwn(env, name) ? env[name] : undefined) ?? fallback;
    if (value === undefined) unset.add(name);
    else used.set(name, value);
    return value ?? KEPT + match.slice(1);
  };
  /** For variables that refer to each other without end, or grow past all bounds. */
  const runaway = { text: written, used, unset, runaway: true };
  let text = written;
  for (let pass = 0; pass <= BOUNDS.variablePasses; pass++) {
    let next = "";
    let done = 0;
    for (const match of text.slice(0, text.lastIndexOf("}") + 1).matchAll(VARIABLE)) {
      const value = replacement(match);
      size += value.length;
      if (++count > BOUNDS.variables || size > BOUNDS.characters) return runaway;
      next += text.slice(done, match.index) + value;
      done = match.index + match[0].length;
    }
    if (done === 0) return { text: text.replaceAll(KEPT, "$"), used, unset, runaway: false };
    text = next + text.slice(done);
  }
  return runaway;
}
