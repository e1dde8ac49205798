import type { ExactSessionResult } from "../src/core/session.js";
import { historyIsLong, Lifecycle } from "./common/lifecycle.js";
import { askModel, correct, type Replied } from "./session/model.js";
import { openSession } from "./session/open.js";
import type { Session } from "./session/session.js";
import type { StoredInput } from "./session/state.js";
import { limitReached } from "./session/stops.js";
import { runCalls } from "./session/tools.js";

/** About 100 turns, which a worker replays in well under a second. */
const EVENTS_PER_RUN = 1300;

export function runSession(input: StoredInput): Promise<ExactSessionResult> {
  const life = new Lifecycle("leaf");
  return life.run(async () => {
    const session = await openSession(input, life);
    return session.finish(await converse(session));
  });
}

/** The agent loop. A limit ends it by throwing; the deadline does so from its timer. */
async function converse(session: Session): Promise<Replied> {
  for (;;) {
    if (historyIsLong(EVENTS_PER_RUN)) await session.continueAsNew();
    const stop = limitReached(session);
    if (stop) throw stop;
    const reply = await askModel(session);
    if (!reply) continue;
    const { refused } = await runCalls(session, reply);
    if (reply.fault) correct(session, reply.entry, reply.fault);
    if (!reply.answer || refused) continue;
    // A person's message that came too late for the answer gets a reply of its own, if the limits leave room.
    if (session.state.inbox.length === 0 || limitReached(session)) return reply;
  }
}
