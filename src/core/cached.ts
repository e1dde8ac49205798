/** Remembers `convert`'s result for as long as its argument lives. */
export function cached<From extends object, To>(convert: (from: From) => To): (from: From) => To {
  const results = new WeakMap<From, To>();
  return (from) => {
    const known = results.get(from);
    if (known !== undefined) return known;
    const result = convert(from);
    results.set(from, result);
    return result;
  };
}
