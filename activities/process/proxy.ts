// The only way out of a sandbox that lists hosts. The proxy runs in the worker, on a socket in the sandbox's network.
import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { Agent, createServer } from "node:http";
import { connect, type Socket, SocketAddress } from "node:net";
import { networkInterfaces } from "node:os";
import { pipeline } from "node:stream";
import { type PrepareRequestFunctionOpts, RequestError, Server } from "proxy-chain";
import { lazily } from "../../src/core/cached.js";
import { messageOf } from "../../src/core/errors.js";
import { covers, type HostPattern, hostOfUrl, parseHost } from "../../src/core/hosts.js";
import { clip } from "../../src/core/text.js";
import { proxyFor } from "../../src/system/http.js";
import { isListening } from "../../src/system/peers.js";
import { type ProcessGroup, startGroup } from "./groups.js";

/** The note on each host and port that the proxy has refused a command, and whether it has let another through. */
export type Refusals = Map<string, string> & { served?: true };
/** Puts the proxy in a command's environment. What it refuses that command then goes into `refusals`. */
export type Admit = (env: NodeJS.ProcessEnv, refusals: Refusals) => NodeJS.ProcessEnv;

/** A socket stays in the network where it was made. This makes them in the sandbox's, and hands them to the worker. */
const SOCKET_MAKER = `
  const door = net.createServer().listen(0, "0.0.0.0", () => process.send("door", door, () => door.close()));
  process.on("message", ({ id, host, port }) => {
    const socket = net.connect(port, host, () => process.send(id, socket)).pause().on("error", () => process.send(id));
  });`;
const LOOPBACK = /^((.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])$/;
const PROXY_VARIABLES = ["http_proxy", "https_proxy", "npm_config_proxy", "npm_config_https_proxy"];
const MOST_REFUSALS = 20;
/** By default Node gives an address up after 250 ms, which a far host or a busy worker can take. */
const EACH_ADDRESS = { autoSelectFamily: true, autoSelectFamilyAttemptTimeout: 2000 };

/** `enter` are nsenter's arguments for the sandbox's network. `temporal` gives the servers that no entry opens. */
export async function openProxy(
  hosts: string[],
  enter: string[],
  sandbox: ProcessGroup,
  temporal = (): string[] => [],
) {
  const listed = hosts.flatMap((host) => parseHost(host) ?? []);
  const command = { command: "nsenter", args: [...enter, process.execPath, "-e", SOCKET_MAKER] };
  const maker = await startGroup({ ...command, env: { PATH: process.env.PATH } }, ["ignore", "ignore", 2, "ipc"]);
  const [, door] = await Promise.race([once(maker.leader, "message"), once(maker.leader, "exit")]);
  if (!door?.address) throw new Error("The sandbox's proxy could not be started. The worker's log says why.");
  maker.leader.on("error", () => {}).on("message", (id, socket) => maker.leader.emit(String(id), socket));
  // Each command dials the proxy at a loopback address of its own, which tells whose a request is.
  const commands = new Map<string | undefined, Refusals>();

  async function connectInside(name: string, port: number): Promise<Socket | undefined> {
    const id = crypto.randomUUID();
    maker.leader.send({ id, host: name.replace(/^\[|\]$|^.+\.(?=localhost$)/g, ""), port });
    return new Promise((resolve) => maker.leader.once(id, resolve));
  }

  async function route({ request, hostname, port, isHttp }: PrepareRequestFunctionOpts) {
    const url = new URL(isHttp ? String(request.url) : `https://${hostname}:${port}`);
    const target = hostOfUrl(url.href) ?? { name: "" };
    const [label, local] = [`${clip(target.name || hostname, 255)}:${port}`, LOOPBACK.test(target.name)];
    const refusals: Refusals = commands.get(request.socket.localAddress) ?? new Map();
    const entries = listed.filter((entry) => covers(entry, target));
    const refusal = (why: string): Error => {
      // A local port that nobody serves, here or on the host, is an ordinary failure.
      const counts = !local || entries.length > 0 || isListening(port);
      if (counts && refusals.size < MOST_REFUSALS) refusals.set(label, `[The sandbox refused ${label}: ${why}.]`);
      // A command that waits for its own server to start must get no page.
      if (local && isHttp) request.socket.destroy();
      return new RequestError(`The sandbox refused ${label}: ${why}.\n`, 403);
    };
    const own = local && !entries.some((entry) => entry.port) && (await connectInside(target.name, port));
    if (own) {
      Object.assign(refusals, { served: true }).delete(label);
      return over(own, request.socket);
    }
    if (entries.length === 0)
      throw refusal(`confine.network does not list it${local ? ", and no command serves it" : ""}`);
    // The name is looked up once, so that the addresses that are checked are those that are dialled.
    const found = lazily(() => addressesOf(target.name));
    if (await isAmong(temporal(), target, found)) throw refusal("no command may reach the Temporal server");
    refusals.served = true;
    // The next proxy must not read another host out of an odd spelling.
    request.url = isHttp ? url.href : label;
    const upstreamProxyUrl = local ? undefined : proxyFor(url);
    if (upstreamProxyUrl) return { upstreamProxyUrl };
    const all = await found();
    const socket = connect({ ...EACH_ADDRESS, host: "checked", port, lookup: (_, __, give) => give(null, all) });
    await once(socket, "connect");
    return over(socket, request.socket);
  }

  const fail = (error: unknown) =>
    Promise.reject(error instanceof RequestError ? error : new RequestError(messageOf(error), 502));
  const proxy = new Server({ prepareRequestFunction: (request) => route(request).catch(fail) });
  const { port } = door.address();
  proxy.server.listen(door);
  sandbox.leader.once("exit", () => Promise.allSettled([proxy.close(true), maker.end()]));

  return ((env, refusals) => {
    const address = `127.${[16, 8, 0].map((shift) => ((commands.size + 1) >> shift) & 255).join(".")}`;
    commands.set(address, refusals);
    // Few programs take a port in NO_PROXY. So if the host's loopback is listed, the proxy tells the two apart.
    const direct = listed.some(({ name }) => LOOPBACK.test(name)) ? "" : "localhost,127.0.0.1,::1,0.0.0.0";
    return withProxy(env, `http://${address}:${port}`, direct);
  }) satisfies Admit;
}

/** The worker's own proxy is left out, since its address may hold a password. GOPROXY names a registry. */
function withProxy(env: NodeJS.ProcessEnv, url: string, direct: string): NodeJS.ProcessEnv {
  const own = Object.fromEntries(Object.entries(env).filter(([name]) => !/(_|^npm_config_no)proxy$/i.test(name)));
  for (const name of PROXY_VARIABLES) Object.assign(own, { [name]: url, [name.toUpperCase()]: url });
  // A proxy in git's own settings would win over the variables.
  own.GIT_CONFIG_PARAMETERS = `${env.GIT_CONFIG_PARAMETERS ?? ""} 'http.proxy=${url}'`.trim();
  return { ...own, NO_PROXY: direct, no_proxy: direct, NODE_USE_ENV_PROXY: "1" };
}

/** Has proxy-chain serve a request, or a tunnel, over a socket that is already open. */
function over(socket: Socket, client: Socket) {
  socket.on("error", () => {});
  if (client.destroyed) socket.destroy();
  const tunnel = createServer().removeAllListeners("connection");
  return {
    httpAgent: Object.assign(new Agent(), { createConnection: () => socket }),
    customConnectServer: tunnel.on("connection", () => pipeline(client, socket, client, () => {})),
  };
}

const addressesOf = (name: string) => lookup(name.replace(/^\[|\]$/g, ""), { all: true });

/** Each of `servers` is a URL, or an address as Temporal's clients take it. `found` looks `target` up. */
async function isAmong(servers: string[], target: HostPattern, found: () => Promise<LookupAddress[]>) {
  for (const server of servers.flatMap((each) => parseHost(each) ?? hostOfUrl(each) ?? [])) {
    if ((server.port ?? 7233) !== target.port) continue;
    if (server.name === target.name) return true;
    const machines = (await addressesOf(server.name).catch(() => [])).map(machineOf);
    if ((await found().catch(() => [])).some((each) => machines.includes(machineOf(each)))) return true;
  }
  return false;
}

/** One spelling for all the addresses of this machine, and one for each other address. */
function machineOf({ address, family }: LookupAddress): string {
  const plain = new SocketAddress({ address, family: family === 6 ? "ipv6" : "ipv4" }).address.replace(/^::ffff:/, "");
  const own = Object.values(networkInterfaces()).some((all) => all?.some((each) => each.address === plain));
  return own || /^(127\.|0\.|::1?$)/.test(plain) ? "this machine" : plain;
}
