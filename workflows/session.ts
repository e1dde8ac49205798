import type { ExactSessionResult } from "../src/core/session.js";
import { historyIsLong, Lifecycle } from "./common/lifecycle.js";
import { askModel, correct, type Replied } from "./session/model.js";
import { openSession } from "./session/open.js";
import type { Session } from "./session/session.js";
import type { StoredInput } from "./session/state.js";
import { checkLimits } from "./session/stops.js";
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
    checkLimits(session);
    const reply = await askModel(session);
    if (!reply) continue;
    await runCalls(session, reply.entry);
    if (reply.fault) correct(session, reply.entry, reply.fault);
    else if (reply.answer && !session.hasMoreToSay()) return reply;
  }
}
