import { fileURLToPath } from "node:url";
import { type Audited, auditBytes } from "../../../src/audit/index.js";
import type { AuditReport } from "../../../src/audit/replay.js";
import { resolveLimits } from "../../../src/core/limits/settings.js";
import type { Limits } from "../../../src/core/stored/index.js";

export interface Recorded {
  args: object;
  text: string;
  error?: boolean;
}

export const loop = (count: number): Recorded[] => Array(count).fill({ args: { command: 'ls "é\\"' }, text: "a.txt" });

export const openai = (calls: Recorded[]): object[] => [
  { role: "system", content: "Be brief." },
  { role: "user", content: "Go." },
  ...calls.flatMap(({ args, text }, index) => [
    {
      role: "assistant",
      content: null,
      tool_calls: [{ id: `c${index}`, type: "function", function: { name: "sh", arguments: JSON.stringify(args) } }],
    },
    { role: "tool", tool_call_id: `c${index}`, content: text },
  ]),
];

export const anthropic = (calls: Recorded[]): { role: string; content: unknown }[] => [
  { role: "user", content: "Go." },
  ...calls.flatMap(({ args, text, error }, index) => [
    {
      role: "assistant",
      content: [
        { type: "text", text: `Try ${index} {[` },
        { type: "tool_use", id: `c${index}`, name: "sh", input: args },
      ],
    },
    { role: "user", content: [{ type: "tool_result", tool_use_id: `c${index}`, content: text, is_error: error }] },
  ]),
];

export const claudeCode = (calls: Recorded[], extra: object = {}): object[] =>
  anthropic(calls).map((message) => ({ type: message.role, sessionId: "s1", message, ...extra }));

/** A sub-agent's lines, as Claude Code 2.1 wrote them into its parent's log. */
export const progress = (lines: object[], agentId?: string): object[] =>
  lines.map((message) => ({
    type: "progress",
    sessionId: "s1",
    isSidechain: false,
    parentToolUseID: "task",
    data: { type: "agent_progress", agentId, message, normalizedMessages: [message] },
  }));

export const LOGS = fileURLToPath(new URL("../../fixtures/logs", import.meta.url));

export const jsonl = (values: unknown[]): string => values.map((value) => JSON.stringify(value)).join("\n");

/** Audits `input`, handed over `size` bytes at a time. */
export async function run(input: string | Buffer, limits: Partial<Limits> = {}, size = 65_536) {
  const bytes = Buffer.from(input);
  async function* chunks() {
    for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
  }
  const found: Audited[] = [];
  for await (const each of auditBytes(chunks(), "f", resolveLimits(limits))) found.push(each);
  const reports: AuditReport[] = found.flatMap((each) => (each.kind === "report" ? [each.report] : []));
  return {
    reports,
    /** Each transcript as `id@call`, or `id@-` if it is not stopped. */
    stops: reports.map(({ id, stop }) => `${id}@${stop?.call ?? "-"}`),
    problems: found.flatMap((each) => (each.kind === "problem" ? [`${each.line}: ${each.problem}`] : [])),
  };
}
