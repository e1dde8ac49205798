// Gathers what a load finds. Lines are quoted only at the end, when all of the file's secrets are known.

import { LineCounter } from "yaml";
import { getOrAdd } from "../core/cached.js";
import { attempt } from "../core/errors.js";
import { clip, nearest } from "../core/text.js";
import { type Diagnostic, LEAD } from "./diagnostic.js";
import { maskLine, stars } from "./mask.js";
import { BOUNDS } from "./read/bounds.js";
import type { FilePlace, Problem, SourceFile } from "./read/source.js";

export type Severity = Diagnostic["severity"];

/** Ends a load that cannot go on. The cause is already in the report. */
class Aborted extends Error {}

type Reported = Problem & { severity: Severity };

const WIDTH = 160;
/** Control characters, and the marks that reorder text on a terminal. */
const UNPRINTABLE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

export class Diagnostics {
  /** By place and message, because an alias brings one mistake to many steps. */
  private readonly findings = new Map<string, Reported>();
  errors = 0;

  add(severity: Severity, place: FilePlace, message: string, hint?: string): void {
    this.record({ severity, place, message, hint });
    if (this.errors > BOUNDS.errors)
      this.abort(place, `There are more than ${BOUNDS.errors} errors, so the checks end here.`);
  }

  error(place: FilePlace, message: string, hint?: string): void {
    this.add("error", place, message, hint);
  }

  warn(place: FilePlace, message: string, hint?: string): void {
    this.add("warning", place, message, hint);
  }

  abort(place: FilePlace, message: string, hint?: string): never {
    this.record({ severity: "error", place, message, hint });
    throw new Aborted();
  }

  /** What `work` gives, unless it reports an error or aborts. */
  attempt<T>(work: () => T): T | undefined {
    const result = attempt(work, Aborted);
    return this.errors === 0 ? result : undefined;
  }

  /** File by file, from top to bottom. */
  diagnostics(secrets: string[]): Diagnostic[] {
    const bySource = new Map<SourceFile, Reported[]>();
    for (const finding of this.findings.values()) getOrAdd(bySource, finding.place.source, () => []).push(finding);
    // The longest first, so that one secret within another does not leave the rest of that in view.
    const hidden = secrets.toSorted((a, b) => b.length - a.length);
    const clean = (text: string) =>
      hidden.reduce((rest, secret) => rest.replaceAll(secret, stars(secret)), text).replace(UNPRINTABLE, " ");
    return [...bySource].flatMap(([source, findings]) => locate(source, findings, clean));
  }

  private record(finding: Reported): void {
    const { severity, place, message } = finding;
    const key = `${severity} ${place.source.path} ${place.offset} ${message}`;
    if (severity === "error" && !this.findings.has(key)) this.errors++;
    this.findings.set(key, finding);
  }
}

function locate(source: SourceFile, findings: Reported[], clean: (text: string) => string): Diagnostic[] {
  const lines = source.text.split("\n");
  const starts = new LineCounter();
  for (const { index } of source.text.matchAll(/^|(?<=\n)/g)) starts.addNewLine(index);
  const quotes = new Map<number, string>();
  return findings
    .sort((a, b) => a.place.offset - b.place.offset)
    .map(({ severity, place, message, hint }) => {
      const { line, col: column } = starts.linePos(place.offset);
      const quoted = getOrAdd(quotes, line, () => clean(maskLine(lines, line - 1)).trimEnd());
      const shown = column > WIDTH - LEAD && quoted.length > WIDTH ? `…${quoted.slice(column - LEAD)}` : quoted;
      return {
        severity,
        message: clean(message),
        file: source.name.replace(UNPRINTABLE, " "),
        line,
        column,
        ...(shown !== "" && { source: clip(shown, WIDTH) }),
        ...(hint !== undefined && { hint: clean(hint) }),
      };
    });
}

/** A name from the file, fit for a message. */
export function quote(name: string): string {
  return `"${clip(name, 80)}"`;
}

/** A hint that gives the nearest of `known`, or else lists them after `lead`. */
export function suggest(word: string, known: Iterable<string>, lead: string): string | undefined {
  const names = [...known];
  const match = nearest(word, names.slice(0, 1000));
  if (match !== undefined) return `Did you mean ${quote(match)}?`;
  return names.length > 0 ? clip(`${lead} ${names.slice(0, 40).join(", ")}.`, 400) : undefined;
}
