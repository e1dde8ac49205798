// Servers on the current MCP SDK, which may or may not accept the `initialize` of older revisions.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { caller, openPool } from "../../support/tools.js";

test.each(["serve", "reject"])("over stdio, with legacy: %s", async (legacy) => {
  const script = `
    import { McpServer } from "@modelcontextprotocol/server";
    import { serveStdio } from "@modelcontextprotocol/server/stdio";
    serveStdio(() => {
      const server = new McpServer({ name: "new", version: "1" });
      server.registerTool("greet", {}, () => ({ content: [{ type: "text", text: "hello" }] }));
      return server;
    }, { legacy: "${legacy}" });`;
  const { pool, warnings } = openPool({
    s: { command: process.execPath, args: ["--input-type=module", "-e", script] },
  });
  const tools = await pool.tools(import.meta.dirname);
  expect(warnings).toEqual([]);
  expect(await caller(tools)("s__greet")).toEqual({ text: "hello" });
});

test.each(["stateless", "reject"] as const)("over HTTP, with legacy: %s, a result may have 50 MB", async (legacy) => {
  const handler = createMcpHandler(
    () => {
      const server = new McpServer({ name: "new", version: "1" });
      server.registerTool("fill", { inputSchema: z.object({ bytes: z.number() }) }, ({ bytes }) => ({
        content: [{ type: "text", text: "x".repeat(bytes) }],
      }));
      return server;
    },
    { legacy },
  );
  const http = createServer(async (request, response) => {
    const init = { method: request.method, headers: request.headers as Record<string, string> };
    const reply = await handler.fetch(new Request(url, { ...init, body: (await text(request)) || undefined }));
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    await pipeline(reply.body ?? [], response).catch(() => {});
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => http.close().closeAllConnections());
  const url = `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`;
  const { pool, warnings } = openPool({ s: { type: "http", url } });
  const tools = await pool.tools(".");
  expect(warnings).toEqual([]);
  expect((await caller(tools)("s__fill", { bytes: 50e6 })).text.length).toBe(50e6);
});
