import { CurfewError } from "../core/errors.js";

/** One thing that is wrong, or doubtful, in a workflow file. */
export interface Diagnostic {
  severity: "error" | "warning";
  message: string;
  file: string;
  /** From 1. */
  line: number;
  /** From 1. */
  column: number;
  /** The line itself, with secrets masked. It starts with `…` if it was cut on the left. */
  source?: string;
  hint?: string;
}

/** A workflow file cannot be used. The message lists every diagnostic, warnings included. */
export class WorkflowFileError extends CurfewError {
  override name = "WorkflowFileError";

  constructor(readonly diagnostics: Diagnostic[]) {
    super(diagnostics.map(formatDiagnostic).join("\n\n"));
  }
}

/** A line that is cut on the left keeps this many characters before the column, its `…` included. */
export const LEAD = 40;

export function formatDiagnostic({ severity, message, file, line, column, source, hint }: Diagnostic): string {
  const lines = [`${file}:${line}:${column}: ${severity}: ${message}`];
  if (source !== undefined) {
    const before = source.startsWith("…") && column > LEAD ? LEAD : Math.min(column - 1, source.length);
    lines.push(`  ${line} | ${source}`, `  ${" ".repeat(String(line).length)} | ${" ".repeat(before)}^`);
  }
  if (hint !== undefined) lines.push(`  hint: ${hint}`);
  return lines.join("\n");
}
