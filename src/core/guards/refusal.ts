import type { ToolResult } from "../messages.js";

/** Whether `result` is a refusal, as opposed to one that mentions a refusal. */
export function isDenial(result: ToolResult, patterns: readonly string[] = []): boolean {
  if (result.denied !== undefined) return result.denied;
  const text = result.text.slice(0, 2000).trim().toLowerCase();
  if (patterns.some((pattern) => text.includes(pattern.toLowerCase()))) return true;
  if (text.includes("\n")) return false;
  return result.error ? /denied|not permitted|forbidden|unauthorized/.test(text) : text.startsWith("permission denied");
}
