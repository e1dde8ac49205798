// This file loads the SDK, so it is itself loaded only when needed.
import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import * as mcp from "@modelcontextprotocol/client";
import * as z from "zod";
import { lazily } from "../../../src/core/cached.js";
import { messageOf } from "../../../src/core/errors.js";
import { isObject, type JsonObject } from "../../../src/core/json.js";
import type { ToolResult } from "../../../src/core/stored/index.js";
import { clip } from "../../../src/core/text.js";
import { LONGEST_TIMER_MS, settlesWithin, untilAborted } from "../../../src/system/wait.js";
import type { LinkFault, McpLink } from "./link.js";
import { toolResult } from "./result.js";

type Warn = (what: string) => void;

export type McpAnswer = { kind: "answered"; result: ToolResult; whole?: mcp.CallToolResult } | { kind: "timed out" };

/** How long a list waits for the server to confirm that it will announce changes. */
const SUBSCRIBE_MS = 2000;

/** One live session with a server. */
export class McpConnection {
  /** Names what the server holds for this connection. */
  readonly id = randomBytes(6).toString("base64url");
  /** The same array until the server changes its list. */
  tools: mcp.Tool[] = [];
  readonly #client: mcp.Client;
  #staleAt = Infinity;
  #listing?: Promise<void>;
  #subscribed = false;
  #calls = 0;
  #retired = false;

  /** `negotiate` costs a round trip, and reaches servers that speak only the revisions that have no `initialize`. */
  constructor(
    private readonly link: McpLink,
    negotiate: boolean,
    private readonly warn: Warn,
  ) {
    const versionNegotiation = { mode: negotiate ? "auto" : "legacy" } as const;
    this.#client = new mcp.Client({ name: "curfew", version: "1" }, { versionNegotiation });
    this.#client.onclose = () => void this.close();
    this.#client.setNotificationHandler("notifications/tools/list_changed", () => this.#outdate());
  }

  /** Greets the server and reads its list. If that fails, it closes the link and says why. Rejects only if `signal` aborts. */
  async open(signal: AbortSignal): Promise<LinkFault | undefined> {
    try {
      await untilAborted(this.#client.connect(this.link.transport, { timeout: LONGEST_TIMER_MS }), signal);
      await untilAborted(this.#list(), signal);
      return undefined;
    } catch (error) {
      const fault = this.link.explain(error);
      await this.link.close();
      signal.throwIfAborted();
      const declined =
        error instanceof mcp.ProtocolError || (error instanceof mcp.SdkHttpError && error.status === 400);
      return declined ? { kind: "refused", why: error.message, declined } : fault;
    }
  }

  /** What the server wants the model to know. */
  get instructions(): string | undefined {
    return this.#client.getInstructions();
  }

  /** Whether the server has announced a change, or its list has expired. */
  get stale(): boolean {
    return this.usable && (this.#listing !== undefined || performance.now() >= this.#staleAt);
  }

  /** Reads the list again. If that fails, the old one stays until the next time. */
  refresh(): Promise<void> {
    this.#listing ??= this.#list()
      .catch(() => this.#outdate())
      .finally(() => {
        this.#listing = undefined;
      });
    return this.#listing;
  }

  get usable(): boolean {
    return !this.#retired && !this.link.broken;
  }

  /** Rejects only if `signal` aborts. */
  async call(
    tool: mcp.Tool,
    args: JsonObject,
    timeoutMs: number | undefined,
    signal: AbortSignal,
  ): Promise<McpAnswer | LinkFault> {
    this.#calls++;
    try {
      // The model only reads the result, so a mismatch with the output schema must not hide what a call did.
      const toolDefinition = { ...tool, outputSchema: undefined };
      const timeout = Math.min(timeoutMs ?? LONGEST_TIMER_MS, LONGEST_TIMER_MS);
      const result = await this.#client.callTool(
        { name: tool.name, arguments: args },
        { signal, timeout, toolDefinition },
      );
      return { kind: "answered", result: toolResult(result), whole: result };
    } catch (error) {
      signal.throwIfAborted();
      const outcome = this.#outcomeOf(error);
      if ((outcome.kind === "undelivered" || outcome.kind === "interrupted") && !outcome.keeps) this.#retired = true;
      return outcome;
    } finally {
      // Other calls in flight may yet be answered.
      if (--this.#calls === 0 && this.#retired) void this.close();
    }
  }

  readonly close = lazily((): Promise<void> => {
    this.#retired = true;
    return Promise.resolve().then(() => this.link.close());
  });

  async #list(): Promise<void> {
    if (!this.#client.getServerCapabilities()?.tools) return;
    await settlesWithin(this.#subscribe(), SUBSCRIBE_MS);
    this.#staleAt = Infinity;
    const { tools, ttlMs } = await listTools(this.#client, this.warn);
    this.#staleAt = Math.min(this.#staleAt, performance.now() + ttlMs);
    if (!isDeepStrictEqual(tools, this.tools)) this.tools = tools;
  }

  #outdate(): void {
    this.#staleAt = 0;
  }

  /** From the revision of 2026-07-28 on, a server announces changes only to those who listen. */
  async #subscribe(): Promise<void> {
    const announces = this.#client.getServerCapabilities()?.tools?.listChanged;
    if (this.#subscribed || !announces || this.#client.getProtocolEra() !== "modern") return;
    this.#subscribed = true;
    const subscription = this.#client.listen({ toolsListChanged: true });
    const ended = () => {
      this.#subscribed = false;
      this.#outdate();
    };
    subscription.then(({ closed }) => closed).then(ended, ended);
    await subscription;
  }

  #outcomeOf(error: unknown): McpAnswer | LinkFault {
    const code = error instanceof mcp.SdkError ? error.code : undefined;
    if (code === mcp.SdkErrorCode.RequestTimeout) return { kind: "timed out" };
    if (error instanceof mcp.ProtocolError || code === mcp.SdkErrorCode.InvalidResult)
      return { kind: "answered", result: { text: messageOf(error), error: true } };
    return this.link.explain(error);
  }
}

const MAX_PAGES = 1000;
const Page = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish(), ttlMs: z.unknown().optional() });

/** `listed` with only what curfew reads. A schema that does not say that it is an object's is taken as one. */
function essentials(listed: unknown): unknown {
  if (!isObject(listed)) return listed;
  const { name, title, description, annotations, inputSchema } = listed;
  const given = inputSchema ?? {};
  const hints = Object.entries(isObject(annotations) ? annotations : {}).filter(([, value]) => value === true);
  return {
    name,
    description: [description, title].find((text) => typeof text === "string"),
    annotations: Object.fromEntries(hints),
    inputSchema: isObject(given) ? { type: "object", ...given } : given,
  };
}

/**
 * A server's tools, and for how long it says that the list holds. The SDK refuses a whole list for one tool that breaks
 * the protocol, so the list is read here, a tool at a time.
 */
async function listTools(client: mcp.Client, warn: Warn) {
  const list = { tools: [] as mcp.Tool[], ttlMs: Infinity };
  const cursors = new Set<string>();
  for (let cursor: string | undefined; cursors.size < MAX_PAGES; cursors.add(cursor)) {
    const request = { method: "tools/list", ...(cursor !== undefined && { params: { cursor } }) };
    const page = await client.request(request, Page, { timeout: LONGEST_TIMER_MS }).catch((error) => {
      // An empty cursor is a cursor, but some servers end their list with one, and refuse it when it comes back.
      if (cursor !== "" || !(error instanceof mcp.ProtocolError)) throw error;
    });
    if (!page) return list;
    for (const tool of page.tools.map(essentials)) {
      if (mcp.isSpecType.Tool(tool)) list.tools.push(tool as mcp.Tool);
      else warn(`lists a malformed tool, which is left out: ${clip(JSON.stringify(tool), 300)}`);
    }
    if (typeof page.ttlMs === "number") list.ttlMs = Math.min(list.ttlMs, page.ttlMs);
    if (typeof page.nextCursor !== "string" || cursors.has(page.nextCursor)) return list;
    cursor = page.nextCursor;
  }
  throw new Error(`its list of tools has more than ${MAX_PAGES} pages`);
}
