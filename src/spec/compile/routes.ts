import { END } from "../../core/stored/index.js";
import type { Cursor } from "../read/tree.js";
import { quote, suggest } from "../report.js";
import type { RouteData } from "../schema/nodes.js";
import type { FileScope } from "./scope.js";
import { checkWhen, templates } from "./templates.js";

/** The node, or `END`, that the text at `at` leads to from `node`. */
export function target(at: Cursor, node: string, { names, misrouted }: FileScope): string {
  const name = at.text ?? END;
  if (name === END || names.has(name)) return name;
  if (name === "self") return node;
  misrouted.add(node);
  at.error(`No step or group is named ${quote(name)}.`, suggest(name, [...names.keys(), END], "The choices are:"));
  return END;
}

/** Where a run goes after the top-level step or group at `at`. */
export function exits({ name, routes: parsed }: { name: string; routes?: RouteData[] }, at: Cursor, scope: FileScope) {
  if (!parsed && at.has("routes")) scope.misrouted.add(name);
  const routes = parsed ?? [];
  const always = routes.findIndex(({ when }) => when === undefined);
  if (always >= 0 && always < routes.length - 1) {
    const hint = "Move the route that has no when to the end.";
    at.get("routes", always + 1).warn("This route is never taken: one above always matches.", hint);
  }
  return {
    routes: routes.map(({ when }, index) => {
      const route = at.get("routes", index);
      const where = { node: name, after: true, locals: ["output"], sometimes: index > 0 };
      const to = target(route.get("to"), name, scope);
      checkWhen(route.get("when"), { ...scope, where });
      if (to !== END && route.has("output"))
        route.get("output").key.warn("Only a route to $end can have an output, so this is ignored.");
      const outputPlace = { ...where, sometimes: index > 0 || when !== undefined };
      return { to, when, output: to === END ? templates(route.get("output"), { ...scope, where: outputPlace }) : [] };
    }),
    onError: at.has("on_error") ? target(at.get("on_error"), name, scope) : undefined,
  };
}
