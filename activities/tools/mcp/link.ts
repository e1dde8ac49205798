import type { Transport } from "@modelcontextprotocol/client";
import { quoteLongIntegers } from "../../../src/core/json.js";
import { INTEGER_MARK } from "../../../src/system/long-integers.js";

/** What a transport's error says about the call that met it. */
export type LinkFault =
  | {
      /** The server never took a call that is `undelivered`. One that is `interrupted` may have run. */
      kind: "undelivered" | "interrupted";
      why: string;
      /** The connection is still of use. */
      keeps?: boolean;
      /** The server is busy or away, and may have said for how long. */
      passing?: { askedMs?: number };
    }
  /** The server turned the request away. With `declined`, it did not accept the greeting. */
  | { kind: "refused"; why: string; denied?: boolean; declined?: boolean };

/** A line of a server's JSON, ready for the SDK to parse. Only a tool's result has numbers that must keep their digits. */
export const withMarks = (line: string): string =>
  line.includes('"structuredContent"') ? quoteLongIntegers(line, INTEGER_MARK) : line;

export interface McpLink {
  transport: Transport;
  /** True once nothing more can be sent, which may be a moment before the transport reports that it has closed. */
  readonly broken?: boolean;
  explain(error: unknown): LinkFault;
  /** The end of what the server wrote to its standard error. */
  stderr?: string;
  /** Never rejects. */
  close(): Promise<void>;
}
