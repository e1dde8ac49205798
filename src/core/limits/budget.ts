// The total that a `max_run_usd` bounds. A model call reserves what it may cost before it is made, and settles after.
// While there is plenty of room, a busy worker gets some as headroom, from which its next calls reserve without asking.
import type { Batch, Budget, BudgetState, Failure, Grant, Reservation } from "../stored/index.js";
import { addUsd, dollars } from "../usage.js";
import { stop } from "./stops.js";

export const BUDGET = { path: "$budget", reserve: "curfewReserve", settle: "curfewSettle" };
/** A worker renews its reservations, so those of one that has died lapse. */
export const LEASE_MS = 15_000;
export const HEADROOM_LEASE_MS = 4000;
/** Reservations are generous, so together they may pass the cap by this factor. */
const SLACK = 1.25;
/** A worker gets this part of the room that is left as its headroom. Histories call that `spare`. */
const HEADROOM = 0.25;
/** A settlement that is sent again comes within seconds. */
const REMEMBERED = 2000;

const sum = (amounts: { usd: number }[]): number => amounts.reduce((total, { usd }) => total + usd, 0);

export function reserve(state: BudgetState, { worker, cap, held, wanted, busy }: Reservation, now: number): Grant {
  const settled = new Set(state.settled);
  const hold = ([call, usd]: Reservation["held"][number]) => ({ call, usd, worker, until: now + LEASE_MS });
  const isOthers = (each: { worker: string; until: number }) => each.worker !== worker && each.until > now;
  const holds = [...(state.holds ?? []).filter(isOthers), ...held.filter(([call]) => !settled.has(call)).map(hold)];
  const spares = (state.spares ?? []).filter(isOthers);
  // Headroom that was given under an earlier cap is given up as soon as the sessions hear of this one.
  const room = cap - sum(spares.filter((each) => each.cap === cap));
  let total = state.spent + sum(holds);
  const granted: string[] = [];
  for (const [call, usd] of state.spent < room ? wanted : []) {
    // One call may always go alone, or a budget smaller than a reservation would allow none.
    if (holds.length > 0 && total + usd > room * SLACK) break;
    holds.push(hold([call, usd]));
    granted.push(call);
    total += usd;
  }
  const spare = busy && granted.length === wanted.length && total < room ? (room - total) * HEADROOM : undefined;
  if (spare) spares.push({ usd: spare, worker, cap, until: now + HEADROOM_LEASE_MS });
  Object.assign(state, { holds, spares });
  return { spent: state.spent, granted, spare };
}

/** Counts a settlement once, however often it is told. */
export function settle(state: BudgetState, call: string, usd: number, batch?: Batch): void {
  // The run has added what an earlier budget lacked to this one's first total.
  if (state.settled?.includes(call) || (batch?.opened ?? Number.NaN) < (state.opened ?? Number.NaN)) return;
  const calls = new Set([...(Array.isArray(batch?.calls) ? batch.calls : []), call]);
  state.settled = [...(state.settled ?? []), ...calls].slice(-REMEMBERED);
  state.holds = state.holds?.filter((hold) => !calls.has(hold.call));
  state.spent = addUsd(state.spent, usd);
}

/** Without `spent`, the total is still rising with the calls in flight, and the run says it at its end. */
export function overBudget(budget: Budget, spent?: number): Failure {
  const amount = spent === undefined ? "its budget" : dollars(spent);
  const message = `The run has spent ${amount} (max_run_usd: ${budget.usd}). Raise max_run_usd and resume it.`;
  return { ...stop("max_run_usd", message), budget: budget.id };
}
