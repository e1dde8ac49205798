// Puts the hook into an agent's settings in the current folder, and takes it out.
import { lstatSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import type { CommandHook, HookTerms, PluginHook } from "../agents/hook.js";
import { HOOKS, type KnownAgent } from "../agents/index.js";
import { attempt, CurfewError, messageOf } from "../core/errors.js";
import { fieldsIn, isObject, textIn, tryParseJson } from "../core/json.js";
import { shellWord } from "../core/text.js";
import type { GuardLimits } from "../guards/guards.js";
import { decode } from "../system/decode.js";
import { packagePath } from "../system/paths.js";
import { writeUserFile } from "../system/whole-file.js";

const PROGRAM = "curfew-hook.cjs";

const headingOf = (name: KnownAgent) => `// Written by \`curfew hook install ${name}\`.`;

/** The command that an agent runs at each event. */
export const hookCommand = (name: string, terms: HookTerms): string =>
  [process.execPath, packagePath(`dist/${PROGRAM}`), name, JSON.stringify(terms)].map(shellWord).join(" ");

export const pluginSource = (hook: PluginHook, terms: HookTerms): string =>
  hook.source(pathToFileURL(packagePath(`dist/${hook.bundle}`)).href, JSON.stringify(terms));

function pluginText(before: string | undefined, name: KnownAgent, hook: PluginHook, limits?: GuardLimits) {
  if (before !== undefined && !before.includes(headingOf(name))) throw new Error("curfew did not write it");
  return limits && `${headingOf(name)}\n${pluginSource(hook, limits)}`;
}

function withoutOurs(group: unknown): unknown[] {
  if (!isObject(group) || !Array.isArray(group.hooks)) return [group];
  const hooks = group.hooks.filter((hook) => !textIn(fieldsIn(hook).command).includes(PROGRAM));
  return hooks.length === 0 && group.hooks.length > 0 ? [] : [{ ...group, hooks }];
}

function settingsText(before: string | undefined, name: KnownAgent, hook: CommandHook, limits?: GuardLimits) {
  const settings = tryParseJson(before?.trim() || "{}");
  if (!isObject(settings)) throw new Error("it is not a JSON object (comments are not JSON)");
  if (!limits && !before?.includes(PROGRAM)) return before;
  const hooks: unknown = settings.hooks ?? {};
  if (!isObject(hooks)) throw new Error('its "hooks" is not an object');
  // Agents take some exit codes, such as a shell's for a missing program, as an order to block the call. 1 never is.
  const ours = { hooks: [{ type: "command", command: `${hookCommand(name, limits ?? {})} || exit 1` }] };
  const wanted = limits ? Object.keys(hook.events) : [];
  for (const event of new Set([...Object.keys(hooks), ...wanted])) {
    const groups = hooks[event] ?? [];
    if (Array.isArray(groups)) {
      // Codex trusts a hook by its place in the list, so ours keeps the place that it has.
      const place = groups.findIndex((group) => withoutOurs(group).length === 0);
      const after = groups.flatMap(withoutOurs);
      if (wanted.includes(event)) after.splice(place === -1 ? after.length : place, 0, ours);
      hooks[event] = after;
      if (after.length === 0 && groups.length > 0) delete hooks[event];
    } else if (wanted.includes(event)) throw new Error(`its "hooks.${event}" is not a list`);
  }
  const changed = { ...settings, hooks: Object.keys(hooks).length > 0 ? hooks : undefined };
  const text = `${JSON.stringify(changed, null, /^[ \t]+(?=")/m.exec(before ?? "")?.[0] ?? 2)}\n`;
  if (text === "{}\n") return undefined;
  return before?.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
}

/** Installs the hook with these limits, or with none given removes it. */
export function setHook(name: KnownAgent, limits?: GuardLimits): { file: string; changed: boolean } {
  const hook = HOOKS[name];
  const { file } = hook;
  try {
    const before = attempt(() => decode(readFileSync(file)), "ENOENT");
    const after = "events" in hook ? settingsText(before, name, hook, limits) : pluginText(before, name, hook, limits);
    if (after === before) return { file, changed: false };
    mkdirSync(dirname(file), { recursive: true });
    // To remove a link would leave the hook in the file that it leads to.
    if (after === undefined && !lstatSync(file).isSymbolicLink()) rmSync(file);
    else writeUserFile(file, after ?? ("events" in hook ? "{}\n" : `${headingOf(name)}\n`));
    return { file, changed: true };
  } catch (error) {
    throw new CurfewError(`Cannot change ${file}: ${messageOf(error)}.`);
  }
}
