// The protocol's reference servers, over each transport.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { eventually, scratch } from "../../support/processes.js";
import { caller, openPool } from "../../support/tools.js";

const main = (name: string) => createRequire(import.meta.url).resolve(`@modelcontextprotocol/${name}/dist/index.js`);
const LONG = "e__trigger-long-running-operation";
const ONCE = "e__toggle-simulated-logging";

/** The server takes no address, and cannot report a port that the system picks. */
const ON_LOOPBACK = `
  import { Server } from "node:net";
  const { listen } = Server.prototype;
  Server.prototype.listen = function () {
    return listen.call(this, 0, "127.0.0.1", () => process.send(this.address().port));
  };`;

async function startEverything(type: "http" | "sse") {
  const preload = `data:text/javascript,${encodeURIComponent(ON_LOOPBACK)}`;
  const args = ["--import", preload, main("server-everything"), type === "http" ? "streamableHttp" : "sse"];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "ignore", "ignore", "ipc"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const [port] = await once(child, "message");
  return { child, port: port as number };
}

/** The server behind a proxy, which records requests, can answer calls in its place, and outlives it. */
async function remote(type: "http" | "sse") {
  const state = { server: await startEverything(type), refuse: [] as (number | "cut")[], open: 0 };
  const seen: { method?: string; token?: string; body: string }[] = [];
  const proxy = createServer(async (incoming, response) => {
    const { method, headers, url: path } = incoming;
    const body = await text(incoming);
    seen.push({ method, token: headers.authorization, body });
    const isCall = body.includes("tools/call");
    const refusal = isCall && state.refuse.shift();
    if (refusal === "cut") return response.writeHead(200, { "content-type": "text/event-stream" }).end();
    if (refusal) return response.writeHead(refusal).end("no");
    state.open += Number(isCall);
    const onward = request(
      { host: "127.0.0.1", port: state.server.port, method, headers, path, agent: false },
      (reply) => {
        response.writeHead(reply.statusCode ?? 500, reply.headers).flushHeaders();
        reply.on("error", () => response.destroy()).pipe(response);
      },
    );
    onward.on("error", () => response.destroy()).end(body);
    return response.on("close", () => {
      state.open -= Number(isCall);
      onward.destroy();
    });
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close().closeAllConnections());
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/${type === "http" ? "mcp" : "sse"}`;
  const { pool, warnings } = openPool({ e: { type, url, headers: { Authorization: "Bearer t" } } });
  const count = (word: string) => seen.filter(({ body }) => body.includes(word)).length;
  return { state, seen, count, pool, warnings, call: caller(await pool.tools(".")) };
}

test("the filesystem server reads, and refuses with an error", async () => {
  const [folder, outside] = [scratch(), scratch()];
  writeFileSync(join(folder, "a"), "x".repeat(5e6));
  const { pool } = openPool({ fs: { command: process.execPath, args: [main("server-filesystem"), "."] } });
  const tools = await pool.tools(folder);
  const effects = Object.fromEntries(tools.map(({ name, effect }) => [name, effect]));
  expect(effects).toMatchObject({ fs__read_text_file: "read", fs__write_file: "idempotent", fs__edit_file: "once" });
  expect((await caller(tools)("fs__read_text_file", { path: join(folder, "a") })).text.length).toBe(5e6);
  const refused = await caller(tools)("fs__read_text_file", { path: join(outside, "b") });
  expect(refused).toEqual({ error: true, text: expect.stringContaining("Access denied") });
});

test("the everything server works over stdio", async () => {
  const { pool } = openPool({ e: { command: process.execPath, args: [main("server-everything")] } });
  const call = caller(await pool.tools("."));
  expect((await call("e__get-sum", { a: 2, b: 3 })).text).toContain("5");
  expect((await call("e__get-tiny-image")).text).toMatch(/\[image: image\/png, \d+ bytes\]/);
  expect(await call("e__get-sum", { a: "two" })).toMatchObject({ error: true });
});

describe.each(["http", "sse"] as const)("over %s", (type) => {
  test("calls carry the headers, and all folders share one session", async () => {
    const { call, pool, seen, count } = await remote(type);
    const message = "é".repeat(1e6);
    expect((await call("e__echo", { message })).text === `Echo: ${message}`).toBe(true);
    await pool.tools(scratch());
    await pool.close();
    expect(count('"initialize"')).toBe(1);
    expect(new Set(seen.map(({ token }) => token))).toEqual(new Set(["Bearer t"]));
    expect(seen.some(({ method }) => method === "DELETE")).toBe(type === "http");
  });

  test("an abort cancels the call and frees its connection", async () => {
    const { call, count, state } = await remote(type);
    const abort = new AbortController();
    const running = call(LONG, { duration: 300, steps: 1 }, abort.signal);
    await eventually(() => expect(count("tools/call")).toBe(1));
    abort.abort(new Error("deadline"));
    await expect(running).rejects.toThrow("deadline");
    await eventually(() => expect([count("notifications/cancelled"), state.open]).toEqual([1, 0]));
    expect(await call("e__echo", { message: "on" })).toEqual({ text: "Echo: on" });
  });

  test("a read carries on when the server is replaced under it", async () => {
    const { call, count, state, warnings } = await remote(type);
    const [old, next] = [state.server, await startEverything(type)];
    const running = call(LONG, { duration: 3, steps: 1 });
    await eventually(() => expect(count("tools/call")).toBe(1));
    state.server = next;
    old.child.kill("SIGKILL");
    expect(await running).toEqual({ text: expect.stringContaining("completed") });
    expect([count('"initialize"'), warnings]).toEqual([2, []]);
  });

  test("an expired session is renewed, even for a call with side effects", async () => {
    const { call, count, state } = await remote(type);
    state.refuse.push(404);
    expect((await call(ONCE)).error).toBeUndefined();
    expect(count('"initialize"')).toBe(2);
  });

  test("403 is a denial, and after 502 the outcome is unknown", async () => {
    const { call, count, state } = await remote(type);
    state.refuse.push(403, 502);
    expect(await call(ONCE)).toEqual({ text: expect.stringMatching(/403 Forbidden: no$/), error: true, denied: true });
    expect(await call(ONCE)).toMatchObject({ text: expect.stringMatching(/502.*unknown/), denied: false });
    expect(count("tools/call")).toBe(2);
  });

  test("a server that is down, or a bad address, is a warning", async () => {
    const { child, port } = await startEverything(type);
    child.kill("SIGKILL");
    await once(child, "exit");
    const { pool, warnings } = openPool({
      a: { type, url: `http://127.0.0.1:${port}/` },
      b: { type, url: "nonsense" },
    });
    expect(await pool.tools(".")).toEqual([]);
    expect(warnings.sort()).toEqual([expect.stringContaining("ECONNREFUSED"), expect.stringContaining("Invalid URL")]);
  });
});

test("a response that ends with no answer interrupts the call", async () => {
  const { call, count, state } = await remote("http");
  state.refuse.push("cut");
  expect((await call(ONCE)).text).toMatch(/interrupted.*unknown/);
  expect(count("tools/call")).toBe(1);
});
