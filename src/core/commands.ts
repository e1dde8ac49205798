// Which shell commands `allow_commands` lets through.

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
