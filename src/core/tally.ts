/** How the items of a run's `for_each` groups ended. What lies within an item is not counted. */
export interface ItemTally {
  completed: number;
  stopped: number;
  failed: number;
  cancelled: number;
  /** Never started. */
  queued: number;
}

export const NO_ITEMS: Readonly<ItemTally> = { completed: 0, stopped: 0, failed: 0, cancelled: 0, queued: 0 };

export function addItems(a: ItemTally | undefined, b: ItemTally | undefined): ItemTally | undefined {
  if (!a || !b) return a ?? b;
  const sum = { ...a };
  for (const key of Object.keys(sum) as (keyof ItemTally)[]) sum[key] += b[key];
  return sum;
}

/** Such as "10 done, 2 stopped". */
export function tallyWords({ completed, queued, ...rest }: ItemTally): string {
  const counts = Object.entries({ done: completed, ...rest, "not started": queued });
  return counts.flatMap(([word, count]) => (count > 0 ? `${count} ${word}` : [])).join(", ");
}

/** The failure of an item that counts as `queued`. */
export const NOT_STARTED = "It was not started, since the resume was only for other items.";
