// Confined commands and the hosts that are listed. Every server here is the test's own, and each `.test` name stands for loopback.
import { execFileSync } from "node:child_process";
import dns from "node:dns/promises";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { syncBuiltinESMExports } from "node:module";
import { createServer as createSocket } from "node:net";
import { delimiter, dirname, join } from "node:path";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { Secrets } from "../../../activities/common/secrets.js";
import { faultOfCommand } from "../../../activities/session/trial.js";
import { builtinTools } from "../../../activities/tools/builtin/index.js";
import { EnvFiles } from "../../../activities/worker/env-files.js";
import { eventually, scratch } from "../../support/processes.js";
import { makeRepo } from "../../support/repo.js";
import { condaProgram } from "../../support/temporal.js";

const { lookup } = dns;
const lookups = [];

beforeEach(async () => {
  lookups.length = 0;
  dns.lookup = (name, options) => lookups.push(name) && lookup(name.endsWith(".test") ? "127.0.0.1" : name, options);
  syncBuiltinESMExports();
  onTestFinished(() => syncBuiltinESMExports(Object.assign(dns, { lookup })));
  vi.stubEnv("PATH", dirname(await condaProgram("bubblewrap", "bwrap")) + delimiter + process.env.PATH);
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
});

async function listening(server) {
  const seen = { port: 0, connections: 0, server };
  server.on("connection", () => seen.connections++);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return Object.assign(seen, { port: server.address().port });
}
const site = (text) => listening(createServer((_, response) => response.end(text)));

function sandbox(network, temporal = []) {
  const [folder, enders] = [scratch(), []];
  const fence = { network, temporal: () => temporal, writable: [folder], readable: [], hidden: [], fixed: [] };
  const owner = { id: folder, whenClosed: (end) => enders.push(end) };
  const close = () => Promise.all(enders.map((end) => end()));
  onTestFinished(async () => void (await close()));
  const call = { folder, fence, owner, secrets: [], signal: new AbortController().signal };
  const [shell] = builtinTools(["shell"], call);
  return { folder, call, close, sh: (command) => shell.run({ command }, call) };
}

const serve = (text, port) =>
  `node -e 'http.createServer((_, r) => r.end("${text}")).listen(${port}, "127.0.0.1")' > /dev/null &`;

test("a listed host is reached by a request or a tunnel, whatever NO_PROXY the worker has", async () => {
  const { port } = await site("hello ");
  vi.stubEnv("no_proxy", "*");
  const { sh } = sandbox([`127.0.0.1:${port}`, "*.Listed.test"]);
  const curls = [`127.0.0.1:${port}`, `-p 127.0.0.1:${port}`, `a.LISTED.test.:${port}`, `-p b.listed.test:${port}`];
  expect(await sh(curls.map((each) => `curl -sS ${each}`).join("; "))).toEqual({ text: "hello ".repeat(4) });
  expect((await sh(`curl -s --noproxy '*' 127.0.0.1:${port}`)).text).toBe("[exit code 7]");
});

test("any other is a denial that names it, with no lookup or connection, though the command says nothing", async () => {
  const [listed, other] = [await site("listed"), await site("other")];
  const { sh, call } = sandbox([`127.0.0.1:${listed.port}`, `listed.test:${listed.port}`]);
  for (const [url, host] of [
    [`http://127.0.0.1:${other.port}/`, `127.0.0.1:${other.port}`],
    [`http://listed.test:${other.port}/`, `listed.test:${other.port}`],
    [`https://other.test:${other.port}/`, `other.test:${other.port}`],
    [`-H 'Host: listed.test' http://other.test:${listed.port}/`, `other.test:${listed.port}`],
  ]) {
    const text = expect.stringContaining(`refused ${host}: confine.network does not list it`);
    expect(await sh(`curl -s ${url} > /dev/null; true`)).toEqual({ text, denied: true });
  }
  expect(await sh("echo next")).toEqual({ text: "next\n" });
  const secrets = new Secrets();
  const worker = { secrets, envFiles: new EnvFiles(secrets), registry: { warnOfWithheld() {} } };
  expect((await faultOfCommand(worker, "curl -sf other.test", call)).text).toContain("refused other.test:80");
  expect([listed.connections, other.connections, lookups]).toEqual([0, 0, []]);
});

test("a command's own server that is down is an ordinary failure, and no denial", async () => {
  const [listed, down] = [await site("listed"), await site("down")];
  await once(down.server.close(), "close");
  const result = await sandbox([`localhost:${listed.port}`]).sh(`curl -s localhost:${down.port}`);
  expect([result.error, result.denied || false]).toEqual([true, false]);
});

test("a refusal is told to the command that met it, and not to one beside it", async () => {
  const { sh } = sandbox(["listed.test"]);
  const results = await Promise.all([
    sh("touch began; until [ -e tried ]; do sleep 0.05; done"),
    sh("until [ -e began ]; do sleep 0.05; done; curl -s other.test; touch tried"),
  ]);
  expect(results.map(({ denied }) => denied)).toEqual([undefined, true]);
});

test.each([["listed.test"], ["127.0.0.1:HOST"]])("with %s, each sandbox keeps its own loopback", async (entry) => {
  const [listed, shadowed] = [await site("host"), await site("host")];
  const { port } = shadowed;
  const ways = ["", "--noproxy '*'", "--noproxy ''", "--noproxy '' -p"].map(
    (way) => `curl -sS ${way} localhost:${port}`,
  );
  const script = (name) =>
    `${serve(name, port)} until curl -s 127.0.0.1:${port}; do sleep 0.05; done; ${ways.join("; ")}`;
  const results = ["a", "b"].map((name) => sandbox([entry.replace("HOST", listed.port)]).sh(script(name)));
  expect(await Promise.all(results)).toEqual([{ text: "aaaaa" }, { text: "bbbbb" }]);
  expect(shadowed.connections).toBe(0);
});

test("Temporal is closed under every name, and the rest of a listed loopback is open", async () => {
  const [temporal, ui, other] = [await site("temporal"), await site("ui"), await site("other")];
  const names = ["localhost", "127.0.0.1", "0.0.0.0", "[::ffff:127.0.0.1]", "alias.test"];
  const { sh } = sandbox(names, [`localhost:${temporal.port}`, `http://127.0.0.1:${ui.port}/namespaces`]);
  for (const name of names) {
    const { text, denied } = await sh(`curl -gs http://${name}:${temporal.port}; curl -gsp http://${name}:${ui.port}`);
    expect([text.match(/refused \S+ no command may reach the Temporal server\.\]/g)?.length, denied], name).toEqual([
      2,
      true,
    ]);
  }
  expect([temporal.connections, ui.connections]).toEqual([0, 0]);
  expect(await sh(`curl -s localhost:${other.port}`)).toEqual({ text: "other" });
});

test("the worker's own proxy is followed, and its password stays outside", async () => {
  const [asked, direct] = [[], await site("direct")];
  const note = ({ method, url, headers }) =>
    asked.push(`${method} ${url} ${atob(headers["proxy-authorization"].slice(6))}`);
  const company = await listening(createServer((request, response) => note(request) && response.end("proxied ")));
  company.server.on("connect", (request, socket) => note(request) && socket.end("HTTP/1.1 403 No\r\n\r\n"));
  for (const name of ["HTTP_PROXY", "https_proxy", "ALL_PROXY", "npm_config_https_proxy"])
    vi.stubEnv(name, `http://me:made-up-word@127.0.0.1:${company.port}`);
  vi.stubEnv("NO_PROXY", "near.test");
  const { sh } = sandbox(["far.test", "near.test"]);
  const { text } = await sh(`curl -s far.test/a; curl -s https://far.test; curl -s near.test:${direct.port}`);
  expect(text).toBe("proxied direct");
  expect((await sh("curl -s other.test; env; cat /proc/*/environ")).text).not.toContain("made-up-word");
  expect(asked).toEqual(["GET http://far.test/a me:made-up-word", "CONNECT far.test:443 me:made-up-word"]);
  expect(lookups).toEqual(["near.test"]);
});

test("git and npm take the proxy, over one in their own settings", async () => {
  const served = scratch();
  makeRepo(served)("update-server-info");
  const { port } = await listening(
    createServer(({ url }, response) => {
      if (url === "/thing")
        return response.end('{"name":"thing","dist-tags":{"latest":"1.2.3"},"versions":{"1.2.3":{"version":"1.2.3"}}}');
      try {
        response.end(readFileSync(join(served, "repo/.git", url.split("?")[0])));
      } catch {
        response.writeHead(404).end();
      }
    }),
  );
  const { sh, folder } = sandbox(["listed.test"]);
  execFileSync("git", ["init", folder], { stdio: "ignore" });
  writeFileSync(join(folder, ".git/config"), "[http]\nproxy = http://company.test", { flag: "a" });
  writeFileSync(
    join(folder, ".npmrc"),
    "proxy=http://company.test\nhttps-proxy=http://company.test\nupdate-notifier=false",
  );
  const url = `http://listed.test:${port}`;
  const result = await sh(
    `git fetch -q ${url} main && git show FETCH_HEAD:notes.txt && npm view --registry ${url} thing version`,
  );
  expect(result).toEqual({ text: "notes\n1.2.3\n" });
});

test("a listed host that is down or rude is no denial, large bodies pass whole, and the end closes a tunnel", async () => {
  const echo = await listening(createServer((request, response) => request.pipe(response)));
  const rude = await listening(createSocket((socket) => socket.resetAndDestroy()));
  const open = new Set();
  const silent = await listening(
    createSocket((socket) =>
      open.add(
        socket
          .resume()
          .on("error", String)
          .on("close", () => open.delete(socket)),
      ),
    ),
  );
  const { sh, close } = sandbox(["listed.test"]);
  for (const way of ["", "-p"]) {
    const post = `curl -s ${way} --data-binary @big listed.test:${echo.port} | cmp - big && echo same`;
    expect(await sh(`head -c 20000000 /dev/urandom > big; ${post}`)).toEqual({ text: "same\n" });
    expect(await sh(`curl -sf ${way} listed.test:${rude.port} || echo failed`)).toEqual({ text: "failed\n" });
    await sh(`curl -s ${way} listed.test:${silent.port} > /dev/null &`);
  }
  await eventually(() => expect(open.size).toBe(2));
  await close();
  await eventually(() => expect(open.size).toBe(0));
});
