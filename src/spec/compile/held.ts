// The settings that only a worker holds: which of their variables must be set, and which of their values are secret.
import { PLAIN_HEADER, percentDecoded, secretNames, secretsIn } from "../../core/secrets.js";
import { placeOfVariable } from "../read/locate.js";
import type { Cursor, TextNode } from "../read/tree.js";
import { quote, type Severity } from "../report.js";
import { UNHASHED_NAME } from "./digest.js";
import type { Load } from "./scope.js";

const PROVIDER_NAME = /^workflow\.runtime\.provider(\.name)?$/;
const PROVIDER = /^workflow\.runtime\.provider(\.|$)/;
const SERVERS = /^workflow\.runtime\.(mcp_servers\.|notify\.|confine\.|tool_output\.spill_dir$)/;
const STEP =
  /^(workflow\.runtime\.working_dir$|(agents\.\d+|for_each\.\d+\.agent)\.(command|args|arguments|env|stdin|working_dir|check|provider\.(?:command|args|env))(\.|$)|for_each\.\d+\.worktree\.)/;

const isHeld = (path: string): boolean => PROVIDER.test(path) || SERVERS.test(path) || STEP.test(path);

export function gatherSecrets(root: Cursor, { secrets, unhashed }: Load): void {
  for (const [text, at] of root.texts()) {
    const path = at.path.join(".");
    for (const [name, used] of text.expansion?.used ?? []) secrets.push(...secretsIn(name, used));
    if (!isHeld(path)) continue;
    const [parent, key] = at.path.slice(-2);
    const before = typeof key === "number" ? (root.get(...at.path.slice(0, -1), key - 1).text ?? "") : "";
    const name = typeof key === "string" ? key : (/^--[\w-]+$/.exec(before)?.[0] ?? "");
    const isHeader = parent === "headers" && !PLAIN_HEADER.test(name);
    // A chat's webhook has its secret in the address.
    const hook = path === "workflow.runtime.notify.url" && !text.value.includes("${") ? [text.value.trim()] : [];
    secrets.push(...hook, ...secretsIn(name, text.value, isHeader));
    const named = isHeader || (parent !== "headers" && UNHASHED_NAME.test(name));
    for (const each of [...hook, ...unhashedIn(text, named)]) if (isUnhashed(each.trim())) unhashed.add(each.trim());
  }
}

/**
 * Reports the file's unset variables, as far as this load needs them, and the secret ones that would enter a history.
 * Call it once the notes have been dropped.
 */
export function checkVariables(root: Cursor, isRoot: boolean, ownModels: boolean, load: Load): void {
  for (const [text, at] of root.texts()) {
    const path = at.path.join(".");
    if (!isHeld(path)) refuseSecrets(text, load);
    const [provider, servers] = [PROVIDER.test(path), SERVERS.test(path)];
    const model = path === "workflow.runtime.default_model";
    const replaced = (provider && load.override !== undefined) || (model && load.options.model !== undefined);
    if (replaced || (!isRoot && servers) || (!ownModels && (provider || model))) continue;
    // The provider's name shapes the plan, so it must be known wherever the file is loaded.
    const severity = isHeld(path) && !PROVIDER_NAME.test(path) ? heldSeverity(load) : "error";
    if (severity === undefined) continue;
    for (const name of text.expansion?.unset ?? []) {
      const hint = `Set it, give it a fallback as in \${NAME:-text}, or write $\${NAME} for the text itself.`;
      const message = `The environment variable ${quote(name)} is not set.`;
      load.report.add(severity, placeOfVariable(text, name), message, hint);
    }
  }
}

/** Reports a wrong value of a held setting. One that comes from a variable may be right on the worker that uses it. */
export function refuseHeld({ tree, place }: Cursor, load: Load, message: string, hint?: string): void {
  const expansion = tree?.kind === "text" ? tree.expansion : undefined;
  const severity = expansion ? heldSeverity(load) : "error";
  if (severity && !expansion?.unset.size) load.report.add(severity, place, message, hint);
}

/** How much it matters here that a value which a worker needs is not at hand. */
function heldSeverity({ options, checking }: Load): Severity | undefined {
  if (options.remote) return undefined;
  return checking ? "warning" : "error";
}

function refuseSecrets(text: TextNode, { options, report }: Load): void {
  const used = Object.fromEntries(text.expansion?.used ?? []);
  if (Object.keys(used).length === 0) return;
  for (const name of secretNames({ ...(options.env ?? process.env), ...used }).filter((each) => each in used)) {
    const message = `${quote(name)} is a secret, and from here it would go to a model or into the run's history.`;
    const hint = `To give it to commands, list it under runtime.pass_env. To mention it, write $\${${name}}.`;
    report.error(placeOfVariable(text, name), message, hint);
  }
}

/** Like `UNHASHED_NAME`, this and `isUnhashed` are part of a stored format. */
function unhashedIn({ value, expansion }: TextNode, named: boolean): string[] {
  const pairs = [...value.matchAll(/(?:^--|[?&])([\w-]{1,80})=([^\s&#]+)/g)];
  const users = [...value.matchAll(/:\/\/([^\s/:@]{0,500})(?::([^\s/]{1,500}))?@/g)];
  return [
    ...[...(expansion?.used ?? [])].flatMap(([name, used]) => (UNHASHED_NAME.test(name) ? used : [])),
    ...(named ? [value, value.replace(/^(bearer|basic|token) /i, "")] : []),
    ...pairs.flatMap(([, name = "", given = ""]) => (UNHASHED_NAME.test(name) || name === "sig" ? given : [])),
    ...users.flatMap(([, user = "", password = user]) => [password, percentDecoded(password)]),
  ];
}

function isUnhashed(text: string): boolean {
  if (text.includes("${") || text.includes("{{")) return false;
  return text.length >= 8 || (text.length >= 6 && /[a-z]/i.test(text) && /[^a-z]/i.test(text));
}
