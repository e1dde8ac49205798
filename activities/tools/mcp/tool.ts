import type { Tool } from "@modelcontextprotocol/client";
import type { JsonObject } from "../../../src/core/json.js";
import { match } from "../../../src/core/match.js";
import { didYouMean, duration } from "../../../src/core/text.js";
import type { McpServer } from "../../../src/settings/shared.js";
import type { RunnableTool, RunResult } from "../../../src/tools/types.js";
import { waitFor } from "./backoff.js";
import type { Instance, McpOutcome } from "./instance.js";

/** The first included. */
const ATTEMPTS = 3;
const UNKNOWN = "Its outcome is unknown: check whether it took effect before calling it again.";
const STATE_LOST =
  "The server has started a new session, and has lost all the state that your earlier calls left there. " +
  "Set up again what you need before you go on.";

/** Says that the server's filter is misspelt. A name that is like no tool's may be that of another version's tool. */
export function filterFault(name: string, { tools, disabledTools }: McpServer, listed: Tool[]): string | undefined {
  const names = listed.map((tool) => tool.name);
  const given = [...(tools ?? []), ...(disabledTools ?? [])];
  const unnamed = names.filter((each) => !given.includes(each));
  const absent = given.filter((each) => each !== "*" && !names.includes(each));
  const hintFor = (each: string) => didYouMean(each.replace(`${name}__`, ""), unnamed);
  const wrong = absent.find(hintFor) ?? (tools?.every((each) => absent.includes(each)) ? tools[0] : undefined);
  return wrong && `its settings name the tool "${wrong}", which it does not have.${hintFor(wrong)}`;
}

/** The tools of a server's list that pass its filter. */
export function runnableTools(name: string, server: McpServer, listed: Tool[], call: Instance["call"]): RunnableTool[] {
  const wanted = server.tools && !server.tools.includes("*") ? new Set(server.tools) : undefined;
  const distinct = new Map(listed.map((tool) => [tool.name, tool]));
  const own = server.scope === "session";
  return [...distinct.values()]
    .filter((tool) => (wanted?.has(tool.name) ?? true) && !server.disabledTools?.includes(tool.name))
    .map((tool) => {
      const { readOnlyHint, idempotentHint } = tool.annotations ?? {};
      const effect = readOnlyHint ? "read" : idempotentHint ? "idempotent" : "once";
      return {
        name: `${name}__${tool.name}`,
        description: tool.description ?? tool.title ?? "",
        schema: tool.inputSchema as JsonObject,
        effect,
        takesMarks: true,
        hostBound: own || undefined,
        async run(args, { signal, states, onAnswer, ...patience }) {
          const known = states?.find(({ server }) => server === name)?.id;
          for (let attempt = 1; ; attempt++) {
            signal.throwIfAborted();
            const outcome = await call(tool, args, signal, known);
            if (outcome.kind === "answered" && outcome.whole) onAnswer?.(outcome.whole);
            const again = outcome.kind === "undelivered" || (outcome.kind === "interrupted" && effect !== "once");
            if (again && !outcome.away && attempt < ATTEMPTS) continue;
            const result = resultOf(outcome, name, server, effect === "once");
            const wait = again && outcome.away ? waitFor(name, outcome.away, patience) : undefined;
            if (wait) return { ...result, wait };
            if (again && outcome.away) result.unserved = true;
            // A call that was never made has neither changed what the server holds, nor told the model of a loss.
            if (!own || outcome.kind === "undelivered") return result;
            const text = outcome.state ? result.text : `${result.text} ${STATE_LOST}`;
            return { ...result, text, state: { server: name, id: outcome.state } };
          }
        },
      };
    });
}

function resultOf(outcome: McpOutcome, name: string, server: McpServer, once: boolean): RunResult {
  const { named, waitMs = 0 } = outcome.away ?? {};
  const asked = named && ` It asks for a wait of ${duration(waitMs)}.`;
  const failed = (text: string, mayHaveRun: boolean) => ({
    text: `${text}${asked || ""}${mayHaveRun && once ? ` ${UNKNOWN}` : ""}`,
    error: true,
    denied: false,
  });
  const it = `the MCP server "${name}"`;
  return match(outcome, "kind", {
    answered: ({ result }): RunResult => result,
    reset: () => ({ ...failed(`This call to ${it} was not made.`, false), excused: true }),
    "timed out": () => failed(`The call timed out: ${it} did not answer within ${server.timeoutMs} ms.`, true),
    interrupted({ why }) {
      const result = failed(`The call was interrupted: ${it} was lost (${why}).`, true);
      return once && waitMs > 0 ? { ...result, excused: true } : result;
    },
    undelivered: ({ why }) => failed(`The call was not made: ${it} is not available (${why}).`, false),
    refused: ({ why, denied }) => ({ ...failed(`The MCP server "${name}" refused the call: ${why}`, false), denied }),
  });
}
