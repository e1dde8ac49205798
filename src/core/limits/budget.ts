// The total that a `max_run_usd` bounds. A model call reserves what it may cost before it is made, and settles after.
import { addUsd } from "../usage.js";

export const BUDGET = { path: "$budget", reserve: "curfewReserve", settle: "curfewSettle" };
/** A worker renews its reservations, so those of one that has died lapse. */
export const LEASE_MS = 15_000;
/** Reservations are generous, so together they may pass the cap by this factor. */
const SLACK = 1.25;
/** A settlement that is sent again comes within seconds. */
const REMEMBERED = 2000;

type Amount = [call: string, usd: number];

/** All that one worker has reserved, and what its waiting calls want, in their order. */
export interface Reservation {
  worker: string;
  cap: number;
  held: Amount[];
  wanted: Amount[];
}

export interface Grant {
  spent: number;
  granted: string[];
}

/** It travels through continue-as-new. */
export interface BudgetState {
  spent: number;
  holds?: { call: string; usd: number; worker: string; until: number }[];
  settled?: string[];
}

export function reserve(state: BudgetState, { worker, cap, held, wanted }: Reservation, now: number): Grant {
  const settled = new Set(state.settled);
  const hold = ([call, usd]: Amount) => ({ call, usd, worker, until: now + LEASE_MS });
  const others = (state.holds ?? []).filter((each) => each.worker !== worker && each.until > now);
  const holds = [...others, ...held.filter(([call]) => !settled.has(call)).map(hold)];
  let total = holds.reduce((sum, { usd }) => sum + usd, state.spent);
  const granted: string[] = [];
  for (const [call, usd] of state.spent < cap ? wanted : []) {
    // One call may always go alone, or a budget smaller than a reservation would allow none.
    if (holds.length > 0 && total + usd > cap * SLACK) break;
    holds.push(hold([call, usd]));
    granted.push(call);
    total += usd;
  }
  state.holds = holds;
  return { spent: state.spent, granted };
}

/** Counts a call once, however often it is told. */
export function settle(state: BudgetState, call: string, usd: number): void {
  if (state.settled?.includes(call)) return;
  state.settled = [...(state.settled ?? []).slice(1 - REMEMBERED), call];
  state.holds = state.holds?.filter((hold) => hold.call !== call);
  state.spent = addUsd(state.spent, usd);
}
