import type { Transport } from "@modelcontextprotocol/client";

/** What a transport's error says about the call that met it. */
export type Fault =
  /** The server never took the call, and this connection is of no more use. */
  | { kind: "undelivered"; why: string }
  /** The call may have run, and this connection is of no more use. */
  | { kind: "interrupted"; why: string }
  /** The server turned the request away. */
  | { kind: "refused"; why: string; denied: boolean };

/** A way to one server. */
export interface McpLink {
  transport: Transport;
  /** True once nothing more can be sent, which may be a moment before the transport reports that it has closed. */
  readonly broken?: boolean;
  explain(error: unknown): Fault;
  /** The end of what the server wrote to its standard error. */
  stderr(): string;
  /** Never rejects. */
  close(): Promise<void>;
}
