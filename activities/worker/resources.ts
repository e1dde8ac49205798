import type { Client } from "@temporalio/client";
import type { WorkerFacts } from "../../src/core/activities.js";
import type { HistoryReader } from "../history/reader.js";
import type { TextStreams } from "../session/streams.js";
import type { Transcripts } from "../session/transcripts.js";
import type { Flights } from "./flights.js";
import type { Holdings } from "./holdings.js";
import type { Secrets } from "./secrets.js";
import type { Tracer } from "./tracer.js";

/** What the activities of one worker share. */
export interface Resources {
  client(): Client;
  reader(): HistoryReader;
  facts(): Promise<WorkerFacts>;
  holdings: Holdings;
  secrets: Secrets;
  flights: Flights;
  transcripts: Transcripts;
  streams: TextStreams;
  /** Absent unless tracing is on. */
  tracer?: Tracer;
  /** Aborts when the worker starts to drain. */
  draining: AbortSignal;
  /** Where a script's relative paths start. */
  cwd: string;
  /** Scripts with no `stdin` read this process's. */
  inheritStdin: boolean;
}
