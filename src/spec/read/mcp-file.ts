// Rewrites `mcp_servers` as other tools spell it, in files such as .mcp.json, into curfew's own keys.
import { homedir } from "node:os";
import { dirname } from "node:path";
import { nearest } from "../../core/text.js";
import { flag } from "../../settings/options.js";
import type { Load } from "../compile/scope.js";
import { quote } from "../report.js";
import { coerce, NOTE } from "../schema/parse.js";
import { SECRETS_ADVICE } from "../schema/parts.js";
import { mcpServer } from "../schema/settings.js";
import type { Cursor, MapEntry } from "./tree.js";
import { expandVariables } from "./variables.js";

const RENAMED = Object.entries({
  type: ["transport", "transportType"],
  url: ["serverUrl", "httpUrl"],
  tools: ["includeTools"],
  disabled_tools: ["disabledTools", "excludeTools"],
});
const TYPES: Record<string, RegExp> = { http: /^(streamable[-_]?http|remote)$/i, stdio: /^local$/ };
/** Without these, a server would start with other credentials or more powers than its file gives it. */
const NEEDED = /^(envFile|oauth|auth|headersHelper|sandbox)/;
/** The tools that write these keys give `timeout` in seconds. */
const IN_SECONDS = ["autoApprove", "alwaysAllow"];

export function readServers(at: Cursor, load: Load): void {
  const { tree } = at;
  if (tree?.kind !== "mapping") return;
  const wrapper = [at.get("mcpServers"), at.get("servers"), at.get("mcp", "servers")].find(
    (each) =>
      each.given && each.entries().every(([, server]) => server.tree?.kind === "mapping") && !each.has("command"),
  );
  if (wrapper?.tree?.kind === "mapping") tree.entries = wrapper.tree.entries;
  const { source } = tree.place;
  const borrowed = wrapper !== undefined || (source !== at.keyPlace.source && /\.jsonc?$/.test(source.path));
  for (const [name, server] of at.entries()) {
    if (server.tree?.kind !== "mapping") continue;
    const { entries } = server.tree;
    const says = (key: string, value: boolean) => {
      const given = server.get(key).tree;
      return given && "value" in given && coerce(flag, given.value) === value;
    };
    if (says("disabled", true) || says("enabled", false)) tree.entries.delete(name);
    else {
      if (says("enabled", true)) entries.delete("enabled");
      respell(entries);
      if (borrowed) adopt(server, entries, load);
    }
  }
}

function respell(entries: Map<string, MapEntry>): void {
  for (const [ours, theirs] of RENAMED) {
    for (const [key, entry] of entries)
      if (theirs.includes(key) && !entries.has(ours)) entries.set(ours, entry).delete(key);
  }
  const type = entries.get("type")?.tree;
  if (type?.kind === "text")
    type.value = Object.keys(TYPES).find((ours) => TYPES[ours]?.test(type.value)) ?? type.value;
}

/** Takes a server from another tool's file, which has that tool's keys and variables too. */
function adopt(server: Cursor, entries: Map<string, MapEntry>, { report, options }: Load): void {
  const timeout = server.get("timeout").tree;
  if (timeout?.kind === "number" && (timeout.value < 1000 || IN_SECONDS.some((key) => server.has(key))))
    timeout.value *= 1000;
  for (const [key, { keyPlace }] of server.entries()) {
    // A key that resembles one of ours is left to be refused as a slip. A short one resembles too many.
    if (key in mcpServer.shape || (key.length > 4 && nearest(key, Object.keys(mcpServer.shape))) || NOTE.test(key))
      continue;
    if (NEEDED.test(key))
      report.error(keyPlace, `curfew cannot keep to ${quote(key)}.`, `Remove it. ${SECRETS_ADVICE}`);
    else report.warn(keyPlace, `${quote(key)} is another tool's key, and is ignored.`);
    entries.delete(key);
  }
  const workspaceFolder = dirname(server.place.source.path).replace(/\/\.(vscode|cursor|roo|gemini)$/, "");
  const env = { workspaceFolder, userHome: homedir(), ...(options.env ?? process.env) };
  for (const [text] of server.texts()) {
    const expansion = expandVariables(text.written.replaceAll("${env:", "${"), env);
    if (expansion) Object.assign(text, { expansion, value: expansion.text });
    if (/\$\{(input|command|config):[^-]/.test(text.written))
      report.error(text.place, "Only an editor can fill in this value.", "Take it from the environment: ${env:NAME}.");
  }
}
