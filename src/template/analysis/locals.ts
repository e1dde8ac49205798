import { spend } from "../bounds.js";
import type { Target } from "../syntax/ast.js";

/** The names that a template has bound by some place in it: surely, or on some paths only. */
export class Locals {
  private readonly names = new Map<string, "sure" | "maybe">();

  constructor(
    private readonly outer?: Locals,
    names: Iterable<string> = [],
  ) {
    for (const name of names) this.bind(name);
  }

  bind(name: string, how: "sure" | "maybe" = "sure"): void {
    spend(2);
    if (this.names.get(name) !== "sure") this.names.set(name, how);
  }

  bound(name: string): "sure" | "maybe" | undefined {
    let best: "maybe" | undefined;
    for (let locals: Locals | undefined = this; locals; locals = locals.outer) {
      spend(0.5);
      const how = locals.names.get(name);
      if (how === "sure") return how;
      best ??= how;
    }
    return best;
  }

  /** Takes in what the branches of an `if` bound. One of them runs. */
  merge(branches: Locals[]): void {
    for (const branch of branches) {
      for (const name of branch.names.keys()) {
        spend(branches.length);
        this.bind(name, branches.every((each) => each.names.get(name) === "sure") ? "sure" : "maybe");
      }
    }
  }
}

export function namesIn(target: Target): string[] {
  if (target.kind === "tuple") return target.items.flatMap(namesIn);
  return target.kind === "name" ? [target.name] : [];
}
