// Settings that load but do not do what they seem to.
import { wordsOfCommand } from "../../core/commands.js";
import { asWritten } from "../compile/digest.js";
import type { FileScope } from "../compile/scope.js";
import { quote } from "../report.js";
import { limitHint } from "../schema/prepare.js";
import { VENDOR_RUNTIME_KEYS } from "../schema/settings.js";
import { warnOfVendorKeys } from "./step-keys.js";

/** The keys of `runtime` that are read from the root file alone. */
const ROOT_ONLY = [
  ...["provider", "default_model", "temperature", "max_tokens", "timeout", "requests_per_minute", "context_window"],
  ...["mcp_servers", "builtin_tools", "allow_commands", "approval_timeout_seconds", "tool_output"],
  ...["affinity", "affinity_timeout_seconds", "notify"],
];

export function checkSettings({ at, load, settings }: FileScope): void {
  const { report, root } = load;
  const runtime = at.get("workflow", "runtime");
  warnOfVendorKeys(VENDOR_RUNTIME_KEYS, runtime, report);
  const hooks = at.get("workflow", "hooks");
  if (["on_start", "on_complete", "on_error"].some((key) => hooks.has(key)))
    report.warn(
      hooks.keyPlace,
      '"hooks" has no effect.',
      "To be told of a question, a stop or the end, use workflow.runtime.notify.",
    );
  for (const [key, value] of at.get("workflow", "metadata").entries()) {
    const hint = limitHint(key);
    if (hint) report.warn(value.keyPlace, `${quote(key)} has no effect under metadata.`, hint);
  }
  for (const { text, place } of runtime.get("allow_commands").items()) {
    if (text === undefined || wordsOfCommand(text)) continue;
    report.error(place, `${quote(text)} is not the first words of one command.`, "Write such as: git status");
  }
  for (const key of [...ROOT_ONLY, "confine"].filter((each) => runtime.has(each))) {
    const [own, roots] = [runtime.get(key), root?.at.get("workflow", "runtime", key)];
    if (JSON.stringify(asWritten(own.tree)) === JSON.stringify(asWritten(roots?.tree))) continue;
    const severity = key === "confine" && settings.runtime?.confine ? "error" : "warning";
    const message = `"${key}" is ignored in a sub-workflow: the root file's applies.`;
    report.add(severity, own.keyPlace, message, "Set it in the root file.");
  }
}
