// Globs are matched without regular expressions, so that none can backtrack for long.
const MAX_ALTERNATIVES = 64;

/** Knows `*`, `?`, `**` and `{a,b}`. A glob with no slash is matched against the last name in a path. */
export function globMatcher(glob: string): (path: string) => boolean {
  const alternatives = expand(glob).map((each) => {
    const names = each.replace(/^\.?\//, "").split("/");
    return each.includes("/") ? names : ["**", ...names];
  });
  const nameFits = (pattern: string, name: string) =>
    fits([...pattern], [...name], "*", (wanted, found) => wanted === "?" || wanted === found);
  return (path) => alternatives.some((names) => fits(names, path.split("/"), "**", nameFits));
}

function expand(glob: string): string[] {
  const globs = [glob];
  for (let index = 0; index < globs.length; ) {
    const [, before, choices, after] = /^(.*?)\{([^{}]*)\}(.*)$/s.exec(globs[index] ?? "") ?? [];
    if (choices === undefined) index++;
    else globs.splice(index, 1, ...choices.split(",").map((choice) => `${before}${choice}${after}`));
    if (globs.length > MAX_ALTERNATIVES) throw new Error(`The glob has more than ${MAX_ALTERNATIVES} alternatives.`);
  }
  return globs;
}

/** Whether `items` fit `pattern`, in which `star` stands for any run of them. Only the last star is ever retried. */
function fits(pattern: string[], items: string[], star: string, same: (wanted: string, found: string) => boolean) {
  let [step, at, starStep, starAt] = [0, 0, -1, 0];
  while (at < items.length) {
    const wanted = pattern[step];
    if (wanted === star) [starStep, starAt] = [step++, at];
    else if (wanted !== undefined && same(wanted, items[at] ?? "")) [step, at] = [step + 1, at + 1];
    else if (starStep >= 0) [step, at] = [starStep + 1, ++starAt];
    else return false;
  }
  return pattern.slice(step).every((wanted) => wanted === star);
}
