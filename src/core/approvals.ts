// Which calls need approval. A name in `needs_approval` stands for a tool, a built-in group or an MCP server, and
// `allow_commands` lets some shell commands through.
import { BUILTIN_TOOLS, type BuiltinGroup } from "./builtin-tools.js";
import { clip, didYouMean } from "./text.js";

const toolsIn = (name: string): readonly string[] =>
  Object.hasOwn(BUILTIN_TOOLS, name) ? BUILTIN_TOOLS[name as BuiltinGroup] : [];

export function covers(name: string, tool: string): boolean {
  return name === tool || toolsIn(name).includes(tool) || tool.startsWith(`${name}__`);
}

/** The MCP server among `servers` whose tool `name` would be. Only the server can say whether it has it. */
export function serverOf(name: string, servers: Iterable<string>): string | undefined {
  return [...servers].find((server) => name.startsWith(`${server}__`));
}

export interface ToolSources {
  builtinTools: readonly BuiltinGroup[];
  mcpServers: ReadonlyMap<string, unknown>;
}

/** The names that are on offer before any server has started. */
export function namesIn({ builtinTools, mcpServers }: ToolSources): string[] {
  return [...builtinTools.flatMap((group) => [group, ...toolsIn(group)]), ...mcpServers.keys()];
}

export const MCP_APPROVAL_ADVICE =
  "Have an agent call it, or take it off that list and put a human_gate before the step.";

/** A mistyped name would leave the tool that was meant unguarded. */
export function unmatchedApproval(name: string, known: string[]): string {
  const all = [...new Set(known)];
  const hint = didYouMean(name, all) || (all.length > 0 ? ` These exist: ${clip(all.join(", "), 1000)}.` : "");
  return `needs_approval lists "${clip(name, 100)}", which matches no tool, so it would guard nothing.${hint}`;
}

const BARE = String.raw`[\p{L}\p{N}_@%+=:,./*?~^-]`;
/** In quotes, a shell takes all but these as they stand. */
const QUOTED = String.raw`'[^'\p{Cc}]*'|"[^"$\x60\\!\p{Cc}]*"`;
const WORD = `(?:${BARE}|${QUOTED})+`;
const SIMPLE = new RegExp(`^${WORD}(?:[ \\t]+${WORD})*$`, "u");
const LONGEST = 10_000;

/** The words of a command that runs one program and no more: no chain, substitution or redirection. */
export function wordsOfCommand(line: string): string[] | undefined {
  const command = line.trim();
  if (command.length > LONGEST || !SIMPLE.test(command)) return undefined;
  return command.match(new RegExp(WORD, "gu"))?.map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
}

/** Whether `command` is such a one, and starts with the words of an entry of `allowed`. */
export function isAllowed(command: string, allowed: readonly string[] = []): boolean {
  const words = wordsOfCommand(command);
  return words !== undefined && allowed.some((entry) => wordsOfCommand(entry)?.every((word, at) => word === words[at]));
}
