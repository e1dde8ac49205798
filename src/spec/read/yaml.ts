// Parses YAML 1.2, and says in plain words what is wrong with a text that is not.
import { type Alias, Composer, type CST, isScalar, Lexer, type Node, Parser, visit, type YAMLError } from "yaml";
import { BOUNDS } from "./bounds.js";
import type { Problem, SourceFile } from "./source.js";

export interface ParsedYaml {
  /** Absent if the text is empty or has problems. */
  root?: Node;
  targets: Map<Alias, Node | undefined>;
  problems: Problem[];
}

export const TOO_DEEP = `The file is nested more than ${BOUNDS.depth} levels deep.`;
const QUOTE = 'Put a text in quotes if it holds ": " or starts with a mark such as {{, *, @ or %.';
const INDENT = "Line up the keys of a mapping, and the dashes of a list, in one column.";
/** Slips that are hard to see. `lead` matches the part of the line before one. */
const CAUSES = [
  { lead: /^ *(?=\t)/, message: "YAML does not allow a tab for indentation.", hint: "Indent with spaces." },
  { lead: /^[ \w:-]*(?=\u00a0)/, message: "This is a no-break space.", hint: "Type an ordinary space instead." },
  { lead: /^(?=```)/, message: "This is a Markdown code fence.", hint: "Keep only what is between the fences." },
];
const HINTS: Record<string, string> = {
  BAD_INDENT: INDENT,
  BLOCK_AS_IMPLICIT_KEY: `${QUOTE} ${INDENT}`,
  MULTILINE_IMPLICIT_KEY: `Is a colon missing? ${INDENT}`,
  BAD_DQ_ESCAPE: "Use single quotes around a text with backslashes, such as a Windows path.",
  MISSING_CHAR: "Look for a quote or a bracket that is never closed, or a line that is indented wrongly.",
};

// The library's own check for duplicate keys and its search for anchors take quadratic time, so both are done here.
const OPTIONS = { schema: "core", uniqueKeys: false, merge: false, resolveKnownTags: false } as const;

export function parseYaml(source: SourceFile): ParsedYaml {
  const targets: ParsedYaml["targets"] = new Map();
  const failed = (offset: number, message: string, hint?: string): ParsedYaml => ({
    targets,
    problems: [{ place: { source, offset }, message, hint }],
  });
  const tokens = tokenize(withoutComments(source));
  if (!Array.isArray(tokens)) return failed(tokens.offset, tokens.message);
  const [document, ...others] = new Composer(OPTIONS).compose(tokens, true, source.text.length);
  const errors = document?.errors ?? [];
  if (errors.length > 0) return { targets, problems: explain(source, errors) };
  const isNothing = (node: Node | null) => node === null || (isScalar(node) && node.value === null);
  const second = others.find(({ contents }) => !isNothing(contents));
  if (second) return failed(second.range[0], "A second YAML document starts here.", "A file holds one workflow.");
  if (!document?.contents || isNothing(document.contents)) return { targets, problems: [] };
  const anchors = new Map<string, Node>();
  visit(document, {
    Value: (_, node) => void (node.anchor && anchors.set(node.anchor, node)),
    Alias: (_, alias) => void targets.set(alias, anchors.get(alias.source)),
  });
  return { root: document.contents, targets, problems: [] };
}

/** Editors' JSON files may have comments. Blanks take their place, so that every offset stays true. */
function withoutComments({ path, text }: SourceFile): string {
  if (!/\.jsonc?$/.test(path) || !/^\s*[{/]/.test(text)) return text;
  const blanked = (part: string) => (part.startsWith('"') ? part : part.replace(/./g, " "));
  return text.replace(/"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g, blanked);
}

/** The tokens up to the first stray one, or where the text grew too deep or too dense for the steps that follow. */
function tokenize(text: string): CST.Token[] | { offset: number; message: string } {
  const parser = new Parser();
  const tokens: CST.Token[] = [];
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    const offset = parser.offset;
    tokens.push(...parser.next(lexeme));
    if (tokens.at(-1)?.type === "error") break;
    if (parser.stack.length > BOUNDS.depth + 2) return { offset, message: TOO_DEEP };
    if (++count > BOUNDS.tokens)
      return { offset, message: `The file is over the limit of ${BOUNDS.tokens} YAML tokens.` };
  }
  return [...tokens, ...parser.end()];
}

/** One slip makes the parser stumble many times, so only a plain cause is given, or else the first stumble. */
function explain(source: SourceFile, errors: YAMLError[]): Problem[] {
  const { text } = source;
  const causes = errors.slice(0, 20).flatMap(({ pos: [offset] }) => {
    const start = offset === 0 ? 0 : text.lastIndexOf("\n", offset - 1) + 1;
    const line = text.slice(start, start + 500);
    return CAUSES.flatMap(({ lead, ...cause }) => {
      const length = lead.exec(line)?.[0].length;
      return length === undefined ? [] : [{ place: { source, offset: start + length }, ...cause }];
    });
  });
  if (causes.length > 0) return causes;
  const first = errors.reduce((earliest, error) => (error.pos[0] < earliest.pos[0] ? error : earliest));
  // What follows a colon is quoted from the file, and could be a secret.
  const cause = first.message.replace(/: [\s\S]*/, "");
  const place = { source, offset: first.pos[0] };
  return [{ place, message: `This is not valid YAML. ${cause}.`, hint: HINTS[first.code] ?? QUOTE }];
}
