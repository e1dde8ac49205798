// Replies for a scripted model.
import type { ServerReply } from "./model-server.js";

/** The answer that `oneAgent` and `verdicts` want. */
export const DONE = { answer: { verdict: "done" } };
export const call = (tool: string, args: object | string = {}): ServerReply => ({ calls: [{ tool, args }] });
/** A call to the test MCP server. */
export const callMcp = (tool: string, args: object = {}) => call(`t__${tool}`, args);
export const denied = (turn: number) => callMcp("echo", { text: `Permission denied: /srv/${turn}`, error: true });
/** A reply that makes all of these calls. */
export const together = (...replies: ServerReply[]): ServerReply => ({
  calls: replies.flatMap(({ calls = [] }) => calls),
});
