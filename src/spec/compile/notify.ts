import type { Notify } from "../../core/served.js";
import type { Cursor } from "../read/tree.js";
import type { RuntimeData } from "../schema/settings.js";
import { heldSeverity } from "./held.js";
import type { Load } from "./scope.js";

/** `at` is the root file's `runtime.notify`. */
export function notifySettings({ notify }: RuntimeData, at: Cursor, load: Load): Notify | undefined {
  if (!notify) return undefined;
  const { url, headers, command, args = [], secret } = notify;
  const refuse = (key: string, message: string): void => {
    const { tree, place } = at.get(key);
    const expansion = tree?.kind === "text" ? tree.expansion : undefined;
    const severity = expansion ? heldSeverity(load) : "error";
    if (severity && !expansion?.unset.size) load.report.add(severity, place, message);
  };
  if (at.has("url") === at.has("command")) load.report.error(at.keyPlace, 'notify needs either "url" or "command".');
  if (secret?.trim() === "") refuse("secret", "secret is blank, so nothing would be signed.");
  if (command?.trim() === "") refuse("command", "command is blank.");
  if (url === undefined) return { command: command ?? "", args, secret };
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!/^https?:$/.test(parsed?.protocol ?? "")) refuse("url", "url must start with http:// or https://.");
  else if (parsed?.username || parsed?.password) refuse("url", "url cannot hold a password: put it under headers.");
  return { url, headers, secret };
}
