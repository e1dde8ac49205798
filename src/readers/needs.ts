// What a batch's items have needed, and the limits that would fit them. They are only ever suggested: a cap that is
// learnt from an item's siblings stops healthy agents, and saves little.
import { addUsd } from "../core/usage.js";
import type { ItemReport } from "./report-rows.js";

export type Needs = NonNullable<ReturnType<typeof needsOf>>;

/** With fewer items done, the most that one needed says too little of the next. */
const ENOUGH_ITEMS = 20;
/** A provider's slow moment takes this long, however quick the work is. */
const LEAST_SECONDS = 30;

export function needsOf(items: ItemReport[]) {
  const done = items.filter(({ state, calls }) => state === "completed" && calls > 0);
  const others = items.filter(({ state, calls }) => state !== "completed" && calls > 0);
  if (done.length === 0) return null;
  const spread = (figure: (row: ItemReport) => number) => {
    const sorted = done.map(figure).sort((a, b) => a - b);
    const [most = 0, low = 0, high = 0] = [-1, (done.length - 1) >> 1, done.length >> 1].map((at) => sorted.at(at));
    const beyond = others.reduce((sum, row) => addUsd(sum, Math.max(0, figure(row) - most)), 0);
    return { median: addUsd(low / 2, high / 2), most, beyond };
  };
  const [calls, seconds] = [spread((row) => row.calls), spread((row) => row.seconds)];
  const cost_usd = spread((row) => row.usage.cost_usd);
  const limits = {
    max_agent_iterations: 2 * calls.most + 2,
    max_session_seconds: Math.max(LEAST_SECONDS, Math.ceil(2 * seconds.most)),
    ...(cost_usd.most > 0 && { max_session_usd: Math.ceil(200 * cost_usd.most) / 100 }),
    // Otherwise a time limit of the user's would count a provider's outage too.
    session_clock: "working",
  };
  const counts = { done: done.length, not_done: others.length };
  return { ...counts, calls, seconds, cost_usd, suggested_limits: done.length < ENOUGH_ITEMS ? null : limits };
}
