import { once, setMaxListeners } from "node:events";
import { PassThrough } from "node:stream";
import type { Client } from "@temporalio/client";
import type { CurfewEvent } from "../core/events.js";
import { questionsIn } from "../history/executions.js";
import { HistoryReader } from "../history/reader.js";
import { TreeNode } from "../history/tree.js";
import { throughOutage } from "../system/outage.js";
import { type FollowContext, Follower } from "./follower.js";
import { Poller, type PollPace } from "./poller.js";

/** Gives the function that takes each event of the histories, and has to `write` it, among any others of its own. */
export type Weave = (write: (event: CurfewEvent) => void, ended: AbortSignal) => (event: CurfewEvent) => void;

export interface FollowOptions {
  /** Ends the events, with no error. */
  signal?: AbortSignal;
  /**
   * `all`, the default, gives every message. `glance` gives none, and costs the run next to nothing: it gives a
   * session's progress about twice a second, and less often as their number grows.
   */
  detail?: "all" | "glance";
  weave?: Weave;
}

const PACES: Record<"all" | "glance", PollPace & { longPolls: number }> = {
  all: { firstMs: 0, againMs: 200, gapMs: 5, longPolls: 200 },
  glance: { firstMs: 1000, againMs: 500, gapMs: 100, longPolls: 50 },
};

/** Reading pauses when this many events wait for the consumer. The histories keep the rest. */
const BACKLOG = 500;

/** The events of a session or a run and of all below it, from its start to its end. It needs no worker. */
export async function* follow(client: Client, id: string, options: FollowOptions = {}): AsyncGenerator<CurfewEvent> {
  const { detail = "all", signal: given, weave = (write) => write } = options;
  const reader = new HistoryReader(client);
  const ended = new AbortController();
  const signal = given ? AbortSignal.any([ended.signal, given]) : ended.signal;
  const events = new PassThrough({ objectMode: true, highWaterMark: BACKLOG, signal });
  setMaxListeners(0, signal, events);
  const tell = weave((event) => events.write(event), signal);
  const pace = PACES[detail];
  const context: FollowContext = {
    reader,
    signal,
    longPolls: pace.longPolls,
    glance: detail === "glance",
    poller: new Poller(reader, pace, signal),
    async emit(batch) {
      signal.throwIfAborted();
      for (const event of batch) tell(event);
      if (events.writableNeedDrain) await once(events, "drain", { signal });
    },
    fail: (error) => void events.destroy(error as Error),
  };
  try {
    read(context, id).then(() => events.end(), context.fail);
    for await (const event of events) yield await marked(context, event);
  } catch (error) {
    if (!given?.aborted) throw error;
  } finally {
    ended.abort();
  }
}

async function read(context: FollowContext, id: string): Promise<void> {
  const { reader, signal, poller } = context;
  const root = await throughOutage(reader.client, signal, async () => {
    const node = new TreeNode(reader, { id });
    const { kind } = await node.find();
    const known = { ...(await node.first()), ...(await node.place()) };
    return { ...known, kind, startedAt: await node.startedAt(), indexed: false };
  });
  await Promise.race([new Follower(context, root).run(), poller.sweep()]);
}

/** A question may have been answered long before its event is read. */
async function marked({ reader, signal }: FollowContext, event: CurfewEvent): Promise<CurfewEvent> {
  if (event.type !== "question") return event;
  const described = await throughOutage(reader.client, signal, () => reader.describe(event.id));
  const open = described ? await questionsIn(described) : [];
  return open.some(({ id }) => id === event.question.id) ? event : { ...event, answered: true };
}
