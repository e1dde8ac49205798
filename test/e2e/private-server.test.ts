// The embedded server serves its owner alone.
import { execFile, spawnSync } from "node:child_process";
import { chmodSync, chownSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { type OutgoingHttpHeaders, request } from "node:http";
import { connect, createServer } from "node:net";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { attempt } from "../../src/core/errors.js";
import { stopServer } from "../../src/server/embedded.js";
import { listen } from "../integration/server/support.js";
import { BIN, commandWorld, launch } from "../support/command.js";
import { oneAgent } from "../support/files.js";
import type { ServerScript } from "../support/model-server.js";
import { gone } from "../support/processes.js";
import { RELEASES, releasedCommand } from "../support/releases.js";
import { call, DONE } from "../support/replies.js";
import { until } from "../support/scratch.js";
import { condaProgram } from "../support/temporal.js";

const RUNS = "/api/v1/namespaces/default/workflows";
const TEMPORAL = String(process.env.CURFEW_TEMPORAL_BIN);
const as = (uid: number) => ["setpriv", `--reuid=${uid}`, `--regid=${uid}`, "--clear-groups"];
const [PLAIN, STRANGER] = [54_322, 54_323];
/** It takes root to be another user, and files that such a user can run. */
const hasUsers = [BIN, TEMPORAL, process.execPath].every(
  (path) => spawnSync("setpriv", [...as(PLAIN).slice(1), "test", "-x", path]).status === 0,
);

const portOf = (address: string) => Number(address.split(":").at(-1));
const statusOf = (pid: number) => readFileSync(`/proc/${pid}/status`, "utf8");
const parentOf = (pid: number) => Number(statusOf(pid).match(/^PPid:\s+(\d+)/m)?.[1]);

/** A world on its own embedded server, where the programs in `failing` make no namespace. */
async function world({ failing = [] as string[], script = (() => DONE) as ServerScript } = {}) {
  const w = await commandWorld(script);
  for (const name of failing) chmodSync(w.write(`bin/${name}`, "#!/bin/sh\nexit 1\n"), 0o755);
  const bubblewrap = dirname(await condaProgram("bubblewrap", "bwrap"));
  const PATH = [join(w.dir, "bin"), bubblewrap, process.env.PATH].join(delimiter);
  Object.assign(w.env, { PATH, TEMPORAL_ADDRESS: undefined });
  onTestFinished(async () => void (await stopServer(String(w.env.CURFEW_HOME))));
  return w;
}

function ask(port: number, headers: OutgoingHttpHeaders = {}, method = "GET", path = RUNS, body?: string) {
  return new Promise<{ status?: number; text: string; cookie?: string }>((resolve, reject) => {
    const asked = request({ host: "127.0.0.1", port, path, method, headers, agent: false }, async (reply) => {
      const cookie = reply.headers["set-cookie"]?.[0]?.split(";")[0];
      resolve({ status: reply.statusCode, text: (await reply.toArray()).join(""), cookie });
    });
    asked.on("error", reject).end(body);
  });
}

/** Whether Temporal's own client, and a request to the Web UI, are served when run after `words`. */
function served({ address, ui }: { address: string; ui: string }, words: string[] = []) {
  const succeeds = ([command = "", ...args]: string[]) =>
    promisify(execFile)(command, args, { cwd: "/", env: { PATH: process.env.PATH, HOME: "/none" } }).then(
      () => true,
      () => false,
    );
  return Promise.all([
    succeeds([...words, TEMPORAL, "workflow", "list", "--address", address]),
    succeeds([...words, process.execPath, "-e", `fetch("${ui}").then(({ ok }) => process.exit(ok ? 0 : 1))`]),
  ]);
}

/** The ports that `pid` listens on, in the network of the process `viewer`. */
function portsOf(pid: number, viewer: number | "self" = "self"): number[] {
  const files = readdirSync(`/proc/${pid}/fd`).map((fd) => attempt(() => readlinkSync(`/proc/${pid}/fd/${fd}`)));
  const rows = readFileSync(`/proc/${viewer}/net/tcp`, "utf8").matchAll(/:(\w{4}) \S+ 0A(?: +\S+){5} (\d+)/g);
  return [...rows].flatMap(([, port, inode]) => (files.includes(`socket:[${inode}]`) ? Number(`0x${port}`) : []));
}

describe.runIf(process.platform === "linux")("the embedded server", () => {
  test.each([
    ["unshare", ["bwrap"]],
    ["bwrap", ["unshare"]],
  ])("has only its two guarded ports on the host, and leaves no process behind, with %s", async (_, failing) => {
    const w = await world({ failing });
    const { json: server, stderr } = await w.curfew(["server", "start"]);
    expect([server.open, stderr]).toEqual([false, expect.stringContaining("serves you alone")]);
    expect(portsOf(server.pid, server.pid).length).toBeGreaterThan(4);
    expect(portsOf(server.pid)).toEqual([]);
    expect(portsOf(server.supervisor_pid).sort()).toEqual([server.address, server.ui].map(portOf).sort());
    const byName = JSON.parse(JSON.stringify(server).replaceAll("127.0.0.1", "localhost"));
    expect(await served(byName)).toEqual([true, true]);
    if (hasUsers) expect(await served(server, as(STRANGER))).toEqual([false, false]);

    process.kill(parentOf(server.pid), "SIGKILL");
    await gone(server.pid);
    const next = await until("another server", async () => {
      const { json } = await w.curfew(["server", "status"]);
      return json.pid !== server.pid && json;
    });
    expect(next).toMatchObject({ address: server.address, ui: server.ui, open: false });
    const relay = parentOf(next.pid);
    process.kill(next.supervisor_pid, "SIGKILL");
    await gone(next.pid, relay);
  });

  test.runIf(hasUsers)("of a plain user serves that user and root, and no other", async () => {
    const w = await world();
    chownSync(w.dir, PLAIN, PLAIN);
    const [command = "", ...args] = [...as(PLAIN), process.execPath, BIN, "server", "start"];
    const { json: server } = await launch(command, args, { cwd: w.dir, env: { ...w.env, HOME: w.dir } }).done;
    expect(server.open).toBe(false);
    expect(await served(server, as(PLAIN))).toEqual([true, true]);
    expect(await served(server)).toEqual([true, true]);
    expect(await served(server, as(STRANGER))).toEqual([false, false]);

    // A process that has changed its user hides its files from that user, as the one behind an SSH tunnel does.
    const script = `process.setuid(${PLAIN}); fetch("${server.ui}").then(({ status }) => console.log(status))`;
    expect((await launch(process.execPath, ["-e", script], { cwd: "/", env: {} }).done).stdout).toBe("200\n");
  });

  test.each(hasUsers ? [undefined, PLAIN] : [undefined])(
    "refuses a confined command that has the network, and serves its owner meanwhile (user %s)",
    async (uid) => {
      const owner = uid ? as(uid) : [];
      let server: { address: string; ui: string };
      let meanwhile: boolean[] = [];
      const w = await world({
        script: async ({ turn }) => {
          const get = (url: string) =>
            `node -e 'fetch("${url}").then((r) => console.log(r.status), () => console.log(0))'`;
          const commands = [`${get(`http://127.0.0.1:${site}`)}; ${get(server.ui)}`, `unshare -U ${get(server.ui)}`];
          if (turn === 1) meanwhile = await served(server, owner);
          return commands[turn] ? call("shell", { command: commands[turn] }) : DONE;
        },
      });
      const site = await listen(createServer((socket) => socket.resume().end("HTTP/1.0 200 OK\r\n\r\n")));
      const curfew = (...args: string[]) => {
        const [command = "", ...words] = [...owner, process.execPath, BIN, ...args];
        return launch(command, words, { cwd: w.dir, env: { ...w.env, HOME: join(w.dir, "user") } }).done;
      };
      w.write("work/.keep", "");
      w.define(oneAgent({}, { builtin_tools: ["shell"], working_dir: "work", confine: { network: true } }));
      if (uid) chownSync(w.dir, uid, uid);
      server = (await curfew("server", "start")).json;
      expect(await curfew("run", "flow.yaml")).toMatchObject({ code: 0 });
      expect(w.model.requests.at(-1)?.results.map((text) => text.match(/^\d+$/gm))).toEqual([["200", "403"], ["403"]]);
      expect(meanwhile).toEqual([true, true]);
    },
  );

  test.each([
    ["in a namespace", []],
    ["without one", ["unshare", "bwrap"]],
  ])("has a Web UI that answers only its own pages, %s", async (_, failing) => {
    const w = await world({ failing });
    const ui = portOf((await w.curfew(["server", "start"])).json.ui);
    const tunnel = await listen(createServer((near) => near.pipe(connect(ui, "127.0.0.1")).pipe(near)));
    const own = { host: `localhost:${tunnel}`, origin: `http://localhost:${tunnel}`, "sec-fetch-site": "same-origin" };
    // The Web UI finds the server a second after it has started.
    await until("the Web UI", async () => (await ask(tunnel, own)).status === 200);
    const { cookie = "" } = await ask(tunnel, own);
    const post = (id: string, headers: OutgoingHttpHeaders) => {
      const token = { cookie, "x-csrf-token": cookie.split("=")[1] };
      const body = JSON.stringify({ workflowType: { name: "idle" }, taskQueue: { name: "nobody" } });
      return ask(tunnel, { ...token, ...headers }, "POST", `${RUNS}/${id}`, body);
    };
    expect((await post("mine", own)).status).toBe(200);
    const link = { "sec-fetch-site": "cross-site", "sec-fetch-dest": "document" };
    expect((await ask(ui, link, "GET", "/")).status).toBe(200);
    expect((await post("theirs", link)).status).toBe(403);

    for (const headers of [
      { host: "rebound.example" },
      { host: `localhost.rebound.example:${ui}`, origin: `http://localhost.rebound.example:${ui}` },
      { origin: "https://other.example" },
      { origin: "null" },
      { host: `localhost:${ui}`, origin: "http://localhost:3000" },
      { origin: "https://other.example", connection: "Upgrade", upgrade: "websocket" },
      { "sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe" },
      { "sec-fetch-site": "same-site", "sec-fetch-dest": "script" },
    ]) {
      const replies = [await ask(ui, headers), await post("theirs", headers)];
      const refused = { status: 403, text: expect.stringContaining("only its own pages") };
      expect(replies, JSON.stringify(headers)).toMatchObject([refused, refused]);
    }
    expect((await ask(ui, {}, "GET", `${RUNS}/mine`)).status).toBe(200);
    expect((await ask(ui, {}, "GET", `${RUNS}/theirs`)).status).toBe(404);
  });

  test("says what is open where there are no namespaces, and has no port that serves a web page", async () => {
    const w = await world({ failing: ["unshare", "bwrap"] });
    await w.curfew(["server", "start"]);
    const { json: server, stderr } = await w.curfew(["server", "status"]);
    expect(server.open).toMatch(/inner ports are open to this machine's other users.*sysctl -w/);
    expect(stderr).toContain(server.open);
    expect(await served(server)).toEqual([true, true]);
    if (hasUsers) expect(await served(server, as(STRANGER))).toEqual([false, false]);

    const inner = portsOf(server.pid);
    expect(inner.length).toBeGreaterThan(4);
    // Node's `fetch` keeps off the ports that browsers do.
    const urls = inner.flatMap((port) => [RUNS, "/metrics"].map((path) => `http://127.0.0.1:${port}${path}`));
    for (const url of urls) expect((await fetch(url).catch(() => undefined))?.ok, url).toBeFalsy();
  });

  test("that 0.2.0 started still serves, is said to be open, and closes with a restart", {
    timeout: 300_000,
  }, async () => {
    const released = await releasedCommand(RELEASES["0.2.0"]);
    const w = await world();
    const old = (...args: string[]) => launch(process.execPath, [released, ...args], { cwd: w.dir, env: w.env }).done;
    w.define(oneAgent());
    const { pid } = (await old("server", "start")).json;
    expect((await w.curfew(["run", "flow.yaml", "--id", w.id])).code).toBe(0);
    const open = expect.stringMatching(/older curfew.*web pages.*curfew server stop && curfew server start/);
    expect((await w.curfew(["server", "status"])).json).toMatchObject({ pid, open });

    await w.curfew(["server", "stop"]);
    expect((await w.curfew(["server", "start"])).json.open).toBe(false);
    expect((await w.curfew(["status", w.id, "--json"])).json.state).toBe("completed");
    expect((await old("status", w.id, "--json")).json.state).toBe("completed");
  });
});
