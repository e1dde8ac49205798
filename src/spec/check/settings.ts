// Settings that would load but not do what they seem to.
import { isDeepStrictEqual } from "node:util";
import { LIMIT_KEYS } from "../../core/limits/settings.js";
import { nearest } from "../../core/text.js";
import { fileKeys, MODEL_OPTIONS } from "../../settings/shared.js";
import type { FileScope } from "../compile/scope.js";
import { providerAt } from "../compile/settings.js";
import { quote } from "../report.js";
import { homeOf } from "../schema/explain.js";
import type { RuntimeData } from "../schema/settings.js";

/** The keys of `runtime` that hold in a sub-workflow. Every other is read from the root file alone. */
const OWN = [
  ...LIMIT_KEYS,
  "needs_approval",
  "working_dir",
  "fallback_models",
  "default_reasoning_effort",
  "checkpoint",
];
/** The keys that hold too in a sub-workflow that names another provider. */
const MODELS = ["default_model", ...Object.keys(fileKeys(MODEL_OPTIONS))];
/** The keys that Conductor takes from the root file too, so that working files differ in them. */
const AS_IN_CONDUCTOR = ["default_model", "temperature", "max_tokens", "timeout", "mcp_servers", "tool_output"];
const GUARDS = [
  ...LIMIT_KEYS,
  ...["max_iterations", "max_run_usd", "budget_usd", "timeout_seconds", "max_failures", "max_concurrent"],
  ...["needs_approval", "confine"],
];

export function checkSettings(scope: FileScope): void {
  const { at } = scope;
  for (const [key, value] of at.get("workflow", "metadata").entries()) {
    const guard = nearest(key, GUARDS);
    if (guard) value.key.warn(`${quote(key)} has no effect under metadata.`, homeOf(guard));
  }
  const { tree, key } = at.get("tools");
  if (tree?.kind === "list" && tree.items.length === 0)
    key.warn("An empty list at the top takes no tool away.", "Write tools: [] on each step.");
  checkRootOnly(scope);
}

function checkRootOnly({ at, load, models, settings: { runtime = {}, cost } }: FileScope): void {
  const { report, root, override } = load;
  const roots = root?.settings.runtime ?? {};
  const differs = (own: unknown, other: unknown) => !isDeepStrictEqual(own || undefined, other || undefined);
  const tell = (refuse: boolean, ...path: string[]): void => {
    const { keyPlace, label } = at.get("workflow", ...path);
    const message = `"${label}" is ignored in a sub-workflow: ${models.suffix && MODELS.includes(label) ? "its caller's" : "the root file's"} applies.`;
    const narrow = /tools$/.test(label) ? " To give a step fewer tools, list them under its own tools." : "";
    const hint = `Set it in the root file, and the same or not at all here.${narrow}`;
    report.add(refuse ? "error" : "warning", keyPlace, message, hint);
  };
  for (const key of Object.keys(runtime) as (keyof RuntimeData)[]) {
    const applies = MODELS.includes(key) ? models.settings.runtime?.[key] : roots[key];
    if (OWN.includes(key) || !differs(runtime[key], applies)) continue;
    if (key !== "provider") tell(!AS_IN_CONDUCTOR.includes(key), "runtime", key);
    else if (override) providerAt({ at }).key.warn(`--provider sends this file's prompts to ${override}.`);
  }
  for (const [name, { tools = ["*"], disabled_tools: disabled }] of Object.entries(runtime.mcp_servers ?? {})) {
    const server = roots.mcp_servers?.[name];
    const wider = server && (server.tools ?? ["*"]).some((tool) => !tools.includes(tool));
    if (wider && !tools.includes("*")) tell(true, "runtime", "mcp_servers", name, "tools");
    if (server && disabled?.some((tool) => !server.disabled_tools?.includes(tool)))
      tell(true, "runtime", "mcp_servers", name, "disabled_tools");
  }
  if (cost?.pricing && differs(cost.pricing, models.settings.cost?.pricing)) tell(false, "cost", "pricing");
}
