import type { Client, Tool } from "@modelcontextprotocol/client";
import type { JsonObject } from "../../../src/core/json.js";
import type { ToolResult } from "../../../src/core/messages.js";
import { messageOf } from "../../../src/core/text.js";
import { LONGEST_TIMER_MS, untilAborted } from "../../../src/system/wait.js";
import type { Fault, McpLink } from "./link.js";
import { listTools } from "./list.js";
import { toolResult } from "./result.js";

type Sdk = typeof import("@modelcontextprotocol/client");
type Warn = (what: string) => void;

export type CallOutcome = { kind: "answered"; result: ToolResult } | { kind: "timed out" } | Fault;

/** The server is up, and did not accept the greeting. */
export class Declined extends Error {}

/** One live session with a server. */
export class Connection {
  readonly #sdk: Sdk;
  readonly #link: McpLink;
  readonly #client: Client;
  readonly #warn: Warn;
  #tools: Tool[] = [];
  #listings = 0;
  #calls = 0;
  #retired = false;
  #closing?: Promise<void>;

  /**
   * If it fails, it closes the link and rejects with the reason in words. `negotiate` costs a round trip, and reaches
   * servers that speak only the revisions that have no `initialize`.
   */
  static async open(link: McpLink, negotiate: boolean, warn: Warn, signal: AbortSignal): Promise<Connection> {
    const sdk = await import("@modelcontextprotocol/client");
    const connection = new Connection(sdk, link, negotiate, warn);
    try {
      await untilAborted(connection.#greet(), signal);
      return connection;
    } catch (error) {
      const fault = link.explain(error);
      await link.close();
      if (signal.aborted) throw signal.reason;
      const declined =
        error instanceof sdk.ProtocolError || (error instanceof sdk.SdkHttpError && error.status === 400);
      throw declined ? new Declined(error.message) : new Error(fault.why);
    }
  }

  private constructor(sdk: Sdk, link: McpLink, negotiate: boolean, warn: Warn) {
    this.#warn = warn;
    this.#sdk = sdk;
    this.#link = link;
    const versionNegotiation = { mode: negotiate ? "auto" : "legacy" } as const;
    this.#client = new sdk.Client({ name: "curfew", version: "1" }, { versionNegotiation });
    this.#client.onclose = () => void this.close();
    this.#client.setNotificationHandler("notifications/tools/list_changed", () => this.#list().catch(() => {}));
  }

  /** The same array until the server changes its list. */
  get tools(): Tool[] {
    return this.#tools;
  }

  get usable(): boolean {
    return !this.#retired && !this.#link.broken;
  }

  /** Rejects only if `signal` aborts. */
  async call(tool: Tool, args: JsonObject, timeoutMs: number | undefined, signal: AbortSignal): Promise<CallOutcome> {
    this.#calls++;
    try {
      // The model only reads the result, so a mismatch with the output schema must not hide what a call did.
      const toolDefinition = { ...tool, outputSchema: undefined };
      const timeout = Math.min(timeoutMs ?? LONGEST_TIMER_MS, LONGEST_TIMER_MS);
      const result = await this.#client.callTool(
        { name: tool.name, arguments: args },
        { signal, timeout, toolDefinition },
      );
      return { kind: "answered", result: toolResult(result) };
    } catch (error) {
      signal.throwIfAborted();
      const outcome = this.#outcomeOf(error);
      if (outcome.kind === "undelivered" || outcome.kind === "interrupted") this.#retired = true;
      return outcome;
    } finally {
      // Other calls in flight may yet be answered.
      if (--this.#calls === 0 && this.#retired) void this.close();
    }
  }

  close(): Promise<void> {
    this.#retired = true;
    this.#closing ??= Promise.resolve().then(() => this.#link.close());
    return this.#closing;
  }

  async #greet(): Promise<void> {
    await this.#client.connect(this.#link.transport, { timeout: LONGEST_TIMER_MS });
    await this.#list();
  }

  async #list(): Promise<void> {
    if (!this.#client.getServerCapabilities()?.tools) return;
    const listing = ++this.#listings;
    const tools = await listTools(this.#sdk, this.#client, this.#warn);
    if (listing === this.#listings || this.#tools.length === 0) this.#tools = tools;
  }

  #outcomeOf(error: unknown): CallOutcome {
    const { ProtocolError, SdkError, SdkErrorCode } = this.#sdk;
    const code = error instanceof SdkError ? error.code : undefined;
    if (code === SdkErrorCode.RequestTimeout) return { kind: "timed out" };
    if (error instanceof ProtocolError || code === SdkErrorCode.InvalidResult) {
      return { kind: "answered", result: { text: messageOf(error), error: true } };
    }
    return this.#link.explain(error);
  }
}
