import pMap from "p-map";

/** The longest delay that a timer takes. A longer one would fire at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Settles as `work` does, or rejects with the signal's reason as soon as it aborts. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort, { once: true });
    work.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}

/**
 * Whether `work` settles within `ms`. Input that is already waiting is read before the answer is no, so that a busy
 * event loop is not taken for a slow peer.
 */
export function settlesWithin(work: Promise<unknown> | undefined, ms: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => setImmediate(resolve, false), Math.min(ms, LONGEST_TIMER_MS));
    const settled = () => {
      clearTimeout(timer);
      resolve(true);
    };
    Promise.resolve(work).then(settled, settled);
  });
}

export const succeeds = async (work: Promise<unknown>) => (await Promise.allSettled([work]))[0].status === "fulfilled";

const AT_ONCE = 16;

/** Maps `items` in order, a few at a time. */
export const mapSome = <Item, Result>(items: readonly Item[], work: (item: Item) => Promise<Result>) =>
  pMap(items, (item) => work(item), { concurrency: AT_ONCE });

const queues = new Map<string, Promise<unknown>>();

/** Does `work` once all that was asked for earlier under the same path has ended. */
export function inTurn<T>(path: string, work: () => Promise<T>): Promise<T> {
  const mine = (queues.get(path) ?? Promise.resolve()).then(work, work);
  queues.set(path, mine);
  return mine.finally(() => {
    if (queues.get(path) === mine) queues.delete(path);
  });
}
