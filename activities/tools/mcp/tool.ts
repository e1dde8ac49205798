import type { Tool } from "@modelcontextprotocol/client";
import type { JsonObject } from "../../../src/core/json.js";
import type { ToolResult } from "../../../src/core/messages.js";
import type { McpServer } from "../../../src/core/served.js";
import type { RunnableTool } from "../../../src/tools/types.js";
import type { CallOutcome } from "./connection.js";

/** The first included. */
const ATTEMPTS = 3;
const UNKNOWN = "Its outcome is unknown: check whether it took effect before calling it again.";

type Call = (tool: Tool, args: JsonObject, signal: AbortSignal) => Promise<CallOutcome>;

/** The tools of a server's list that pass its filter. */
export function runnableTools(name: string, server: McpServer, listed: Tool[], call: Call): RunnableTool[] {
  const wanted = server.tools && !server.tools.includes("*") ? new Set(server.tools) : undefined;
  const distinct = new Map(listed.map((tool) => [tool.name, tool]));
  return [...distinct.values()]
    .filter((tool) => wanted?.has(tool.name) ?? true)
    .map((tool) => {
      const { readOnlyHint, idempotentHint } = tool.annotations ?? {};
      const effect = readOnlyHint ? "read" : idempotentHint ? "idempotent" : "once";
      return {
        name: `${name}__${tool.name}`,
        description: tool.description ?? tool.title ?? "",
        schema: tool.inputSchema as JsonObject,
        effect,
        hostBound: server.scope === "session" || undefined,
        async run(args, { signal }) {
          for (let attempt = 1; ; attempt++) {
            signal.throwIfAborted();
            const outcome = await call(tool, args, signal);
            const again = outcome.kind === "undelivered" || (outcome.kind === "interrupted" && effect !== "once");
            if (!again || attempt === ATTEMPTS) return resultOf(outcome, name, server, effect === "once");
          }
        },
      };
    });
}

function resultOf(outcome: CallOutcome, name: string, server: McpServer, once: boolean): ToolResult {
  const failed = (text: string, mayHaveRun: boolean) => ({
    text: mayHaveRun && once ? `${text} ${UNKNOWN}` : text,
    error: true,
    denied: false,
  });
  switch (outcome.kind) {
    case "answered":
      return outcome.result;
    case "timed out":
      return failed(`The call timed out: the MCP server "${name}" did not answer within ${server.timeoutMs} ms.`, true);
    case "interrupted":
      return failed(`The call was interrupted: the MCP server "${name}" was lost (${outcome.why}).`, true);
    case "undelivered":
      return failed(`The call was not made: the MCP server "${name}" is not available (${outcome.why}).`, false);
    case "refused":
      return { ...failed(`The MCP server "${name}" refused the call: ${outcome.why}`, false), denied: outcome.denied };
  }
}
