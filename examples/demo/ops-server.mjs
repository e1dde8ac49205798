// An MCP server over stdio for ten made-up services. Three of them are trouble, whichever model asks.
import { setTimeout as sleep } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const server = new McpServer({ name: "ops", version: "1.0.0" });
const says = (text, isError = false) => ({ content: [{ type: "text", text }], isError });

function tool(name, description, read) {
  const inputSchema = z.object({ service: z.string(), hours: z.number().optional().describe("How far to look back") });
  server.registerTool(name, { description, inputSchema, annotations: { readOnlyHint: true } }, async ({ service }) => {
    if (service === "billing") return says("Permission denied: the role on-call may not read billing.", true);
    if (service === "search") return says("The index is warming up. Try again.");
    // Unreferenced, so that the server still ends when its client does.
    if (service === "reports" && name === "log") await sleep(86_400_000, undefined, { ref: false });
    return says(read(service));
  });
}

tool("health", "Whether a service is up.", (service) => `${service} is up, with 3 of 3 replicas ready.`);
tool("log", "A service's latest log lines.", (service) => `INFO ${service} started\nINFO ${service} is serving`);
tool("error_rate", "The share of a service's requests that failed.", (service) => `0.0${service.length}%`);

await server.connect(new StdioServerTransport());
