// How a coding agent is started, and what it must be able to do before it is.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { QUIRKS } from "../../src/agents/index.js";
import type { Quirks } from "../../src/agents/quirks.js";
import { attempt, CurfewError } from "../../src/core/errors.js";
import { AGENT_UNMETERED } from "../../src/core/limits/stops.js";
import type { AgentLaunch, ToolSettings } from "../../src/settings/served.js";
import { type Fence, realPaths } from "../process/fence.js";

const SETTINGS = /((settings(\.local)?|Folders|opencode|config)\.(jsonc?|toml)|(policies|rules|agents?)\/[^/]+)$/;
const PARTS = ["", "/policies", "/rules", "/agent", "/agents"];

/** An agent as a session asks for it. */
export interface Agent {
  quirks: Quirks;
  command: string;
  args: string[];
  env: Record<string, string>;
  model?: string;
}

/** `dir` is where a relative command starts. */
export function agentOf({ name, command = "", args = [], env = {} }: AgentLaunch, dir: string, model?: string): Agent {
  const line = [command, ...args].join(" ");
  const known = name === "acp" ? Object.values(QUIRKS).find(({ pattern }) => pattern.test(line)) : QUIRKS[name];
  const quirks: Quirks = known ?? { title: basename(command), pattern: /$^/, command: [command], state: [] };
  const [program, ...usual] = quirks.command;
  const given = command.includes("/") ? resolve(dir, command) : command;
  return { quirks, command: given || program, args: [...(name === "acp" ? [] : usual), ...args], env, model };
}

export function programOf({ command, env, quirks }: Agent): string {
  const folders = command.includes("/") ? [""] : (env.PATH ?? process.env.PATH ?? "").split(delimiter);
  const path = folders.map((folder) => resolve(folder, command)).find((each) => existsSync(each));
  if (path) return path;
  const advice = quirks.install && ` To get it: ${quirks.install}. Then sign in to ${quirks.title} as you usually do.`;
  throw new CurfewError(`The coding agent's program, ${command}, is not on this worker's host.${advice ?? ""}`);
}

/** Throws if the agent's package asks for a newer Node than the one that would run it, or is too old for a setting. */
export function checkProgram(agent: Agent, demands: Demands): void {
  const [{ oldest, install }, PATH] = [agent.quirks, agent.env.PATH ?? process.env.PATH];
  const [folder = "/"] = /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(realpathSync(programOf(agent))) ?? [];
  const { name, version, engines } = attempt(() => JSON.parse(readFileSync(`${folder}/package.json`, "utf8"))) ?? {};
  const isBefore = (one: string, other: string) => one.localeCompare(other, "en", { numeric: true }) < 0;
  const setting = oldest?.for === "limits" ? "a limit on tokens or dollars" : "needs_approval";
  if (oldest && demands[oldest.for] && install?.endsWith(name) && isBefore(version, oldest.version))
    throw new CurfewError(`${name} ${version} cannot hold ${setting}. To get ${oldest.version} or later: ${install}`);
  const least = /^>=\s*([\d.]+)/.exec(engines?.node)?.[1];
  const node = least && attempt(() => `${execFileSync("node", ["--version"], { env: { PATH } })}`.trim());
  if (node && isBefore(node, `v${least}`))
    throw new CurfewError(`${name} ${version} needs Node ${least}, and its PATH has ${node}. Put a newer one first.`);
}

/** Whether the agent tells of each model call, with its tokens. */
export const isMetered = ({ quirks }: Agent): boolean => Boolean(quirks.hook ?? quirks.logs);

/** The settings that would be ignored unless the agent can keep to them. */
export interface Demands {
  /** On tokens or dollars. */
  limits?: boolean;
  approvals?: boolean;
  /** An allow-list. */
  tools?: string[];
}

type Surroundings = { confine?: ToolSettings["confine"]; settings: { tools: ToolSettings } };

export function checkDemands(agent: Agent, demands: Demands, { confine, settings }: Surroundings): void {
  const [{ quirks }, { tools }, servers] = [agent, demands, settings.tools.mcpServers];
  const refuse = (why: string): never => {
    throw new CurfewError(`${quirks.title} was not started. ${why}`);
  };
  if (demands.limits && !isMetered(agent)) refuse(AGENT_UNMETERED);
  if (tools && (tools.length > 0 || !quirks.canDropTools))
    refuse("It brings its own tools, so a tools list cannot hold. Remove that, and use needs_approval or confine.");
  const [narrowed] =
    [...servers].find(([, server]) => server.disabledTools?.length || (server.tools && !server.tools.includes("*"))) ??
    [];
  if (narrowed && !tools)
    refuse(`A coding agent gets all of an MCP server's tools, so the list of "${narrowed}" cannot hold.`);
  if (confine && ![confine.network].flat().some(Boolean) && quirks.install)
    refuse("It calls its model from within the sandbox, so list its provider's host: confine: { network: [HOST] }.");
}

/** The paths at which an agent may have settings, as seen from `folder`. Those of a project are relative to it. */
function settingsFiles({ settings }: Quirks, folder: string, env?: NodeJS.ProcessEnv): string[] {
  const within = (at: string) => attempt(() => readdirSync(resolve(folder, at)))?.map((name) => join(at, name)) ?? [];
  const places = settings?.({ HOME: homedir(), ...env }) ?? [];
  return places.flatMap((at) => [at, ...PARTS.flatMap((part) => within(at + part))]).filter((at) => SETTINGS.test(at));
}

/** Where any agent may keep the permissions of the project in `folder`. People often leave those out of git. */
export const projectSettings = (folder: string): string[] =>
  Object.values(QUIRKS).flatMap((quirks) => settingsFiles(quirks, folder).filter((path) => !isAbsolute(path)));

/** The text of the user's settings for the agent. A NUL parts one file from the next. */
export function settingsOf({ quirks }: Agent, folder: string, env: NodeJS.ProcessEnv): string {
  const above = (at: string): string[] => (at === dirname(at) ? [at] : [at, ...above(dirname(at))]);
  const paths = above(folder).flatMap((at) => settingsFiles(quirks, at, env).map((path) => resolve(at, path)));
  return [...new Set(paths)].flatMap((path) => attempt(() => readFileSync(path, "utf8")) || []).join("\0");
}

/** `fence`, with the agent's program and its own state let in, and what else is `needed`. */
export function widened(fence: Fence, agent: Agent, needed: string[]): Fence {
  const home = agent.env.HOME ?? homedir();
  const state = agent.quirks.state.map((path) => join(home, path));
  for (const path of state) if (!path.endsWith(".json")) mkdirSync(path, { recursive: true });
  const program = programOf(agent);
  const installs = realPaths([program, ...agent.args.filter((arg) => /\.\w+$/.test(arg))]).map(
    (path) => /^.*?\/node_modules(?=\/)/.exec(path)?.[0] ?? path,
  );
  return { ...fence, writable: [...fence.writable, ...state], readable: [...fence.readable, ...installs, ...needed] };
}
