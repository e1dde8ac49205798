import { clip, plural } from "../core/text.js";

const MAX_PROBLEMS = 10;

/** `items[2].name`. Empty for the top. */
export function pathText(keys: readonly PropertyKey[]): string {
  const steps = keys.map((key) => {
    if (typeof key === "number") return `[${key}]`;
    const name = clip(String(key), 80);
    return /^[\p{L}_$][\p{L}\p{N}_$-]*$/u.test(name) ? `.${name}` : `[${JSON.stringify(name)}]`;
  });
  return clip(steps.join("").replace(/^\./, ""), 300);
}

/** As many problems as a model can use, and the number of the rest. */
export function listProblems(problems: readonly string[], total = problems.length): string[] {
  const shown = [...new Set(problems)].slice(0, MAX_PROBLEMS).map((problem) => clip(problem, 1000));
  const rest = total - problems.length + new Set(problems).size - shown.length;
  return rest > 0 ? [...shown, `And ${plural(rest, "more problem")}.`] : shown;
}
