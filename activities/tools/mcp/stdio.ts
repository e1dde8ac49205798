// The SDK's own stdio transport cannot start a server before the SDK has loaded, ends only the server's first process,
// and leaves even that one running if the worker is killed.
import type { Socket } from "node:net";
import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import { lazily } from "../../../src/core/cached.js";
import { messageOf } from "../../../src/core/errors.js";
import { AGENT_VARIABLE } from "../../../src/core/ids.js";
import { isObject, tryParseJson } from "../../../src/core/json.js";
import { unmarkIntegers } from "../../../src/system/long-integers.js";
import { settlesWithin } from "../../../src/system/wait.js";
import { type Command, type ProcessGroup, startGroup } from "../../process/groups.js";
import { type LinkFault, type McpLink, withMarks } from "./link.js";

/** The variables that the MCP SDK deems safe to pass on. */
const INHERITED = ["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];
const MAX_MESSAGE_MB = 256;
const STDERR_CHARS = 2000;
/** For a server to exit at the end of its input, and for its last output to be read. */
const LINGER_MS = 200;

const LOG_PAUSE_MS = 2;

/** Leaves a pipe unread for a while, so that a server's log cannot take the worker's time. */
function rest(pipe: Socket, ms: number): void {
  setTimeout(() => pipe.resume(), Math.min(ms, 100)).unref();
  pipe.pause();
}

class Undelivered extends Error {}

export async function stdioLink(server: Command, folder: string): Promise<McpLink> {
  const inherited = INHERITED.map((name) => [name, process.env[name]]).filter(([, value]) => !value?.startsWith("()"));
  const env = { ...Object.fromEntries(inherited), ...server.env, [AGENT_VARIABLE]: "1" };
  return new StdioLink(await startGroup({ command: server.command, args: server.args, cwd: folder, env }, "pipe"));
}

class StdioLink implements McpLink, Transport {
  readonly transport: Transport = this;
  broken = false;
  stderr = "";
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly #pipes: [stdin: Socket, stdout: Socket, stderr: Socket];
  /** Settles when the process has exited and its pipes are read to their end. */
  readonly #gone: Promise<unknown>;
  #why?: string;
  #line: Buffer[] = [];
  #lineBytes = 0;

  constructor(private readonly group: ProcessGroup) {
    const { leader } = group;
    this.#pipes = [leader.stdin as Socket, leader.stdout as Socket, leader.stderr as Socket];
    this.#gone = new Promise((resolve) => leader.once("close", resolve));
    // An idle server does not keep the worker alive. A request does, through its timer.
    leader.unref();
    for (const pipe of this.#pipes) pipe.on("error", () => {}).unref();
    const [, stdout, stderr] = this.#pipes;
    stdout.on("data", (chunk: Buffer) => this.#read(chunk)).once("end", () => void this.close());
    stderr.setEncoding("utf8").on("data", (text: string) => {
      this.stderr = (this.stderr + text).slice(-STDERR_CHARS);
      rest(stderr, LOG_PAUSE_MS);
    });
    leader.once("exit", (code, signal) => {
      this.#why ??= signal ? `it was killed by ${signal}` : `it exited with code ${code}`;
      void this.close();
    });
  }

  async start(): Promise<void> {}

  async send(message: JSONRPCMessage): Promise<void> {
    const [stdin] = this.#pipes;
    const line = `${unmarkIntegers(JSON.stringify(message))}\n`;
    const failed = this.broken || (await new Promise<unknown>((done) => stdin.write(line, done)));
    if (!failed) return;
    await settlesWithin(this.#gone, LINGER_MS);
    throw new Undelivered("it closed its input");
  }

  explain(error: unknown): LinkFault {
    return { kind: error instanceof Undelivered ? "undelivered" : "interrupted", why: this.#why ?? messageOf(error) };
  }

  readonly close = lazily(async (): Promise<void> => {
    this.broken = true;
    this.#pipes[0].end();
    await settlesWithin(this.#gone, LINGER_MS);
    this.#why ??= "the connection was closed";
    this.onclose?.();
    await this.group.end();
    for (const pipe of this.#pipes) pipe.destroy();
  });

  #read(chunk: Buffer): void {
    const began = performance.now();
    let [start, logged] = [0, false];
    for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10, start)) {
      const line = this.#lineBytes
        ? Buffer.concat([...this.#line, chunk.subarray(start, end)]).toString()
        : chunk.toString("utf8", start, end);
      [this.#line, this.#lineBytes, start] = [[], 0, end + 1];
      // Servers do print banners and logs among their messages. The SDK checks the rest of the shape.
      const message = line.includes('"jsonrpc"') ? tryParseJson(withMarks(line)) : undefined;
      const isMessage = isObject(message) && message.jsonrpc === "2.0";
      logged = !isMessage || !("id" in message);
      if (isMessage && message.method !== "notifications/message") this.onmessage?.(message as JSONRPCMessage);
    }
    if (logged) rest(this.#pipes[1], Math.max(LOG_PAUSE_MS, (performance.now() - began) * 19));
    this.#line.push(chunk.subarray(start));
    this.#lineBytes += chunk.length - start;
    if (this.#lineBytes <= MAX_MESSAGE_MB * 2 ** 20) return;
    this.#why ??= `it sent a message of more than ${MAX_MESSAGE_MB} MB`;
    this.#line = [];
    this.#pipes[1].destroy();
    void this.close();
  }
}
