type Store<Key, Value> = Pick<Map<Key, Value>, "get" | "delete"> & { set(key: Key, value: Value): unknown };

/** The value under `key`, which is made and stored if there is none. */
export function getOrAdd<Key, Value>(store: Store<Key, Value>, key: Key, make: () => NoInfer<Value>): Value {
  const known = store.get(key);
  if (known !== undefined) return known;
  const made = make();
  store.set(key, made);
  return made;
}

/** The same for work that may fail. A failure is forgotten, so that the next caller tries again. */
export function getOrTry<Key, Value>(store: Store<Key, Promise<Value>>, key: Key, work: () => Promise<Value>) {
  const result = getOrAdd(store, key, work);
  result.catch(() => store.get(key) === result && store.delete(key));
  return result;
}

/** Remembers `convert`'s result for as long as its argument lives. */
export function cached<From extends object, To>(convert: (from: From) => To): (from: From) => To {
  const results = new WeakMap<From, To>();
  return (from) => getOrAdd(results, from, () => convert(from));
}

/** Calls `make` when its result is first asked for, and gives that result from then on. */
export function lazily<Value extends object>(make: () => Value): () => Value {
  let made: Value | undefined;
  return () => (made ??= make());
}
