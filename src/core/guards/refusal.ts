// Tells a result that is a refusal from one that mentions a refusal.
import { isObject, tryParseJson } from "../json.js";
import { CURRENT_RULES } from "../rules/index.js";
import type { ToolResult } from "../stored/index.js";
import { outputLines } from "./output.js";

/** A refusal stands at the start or the end of a result, so no more than this is read of each. */
const END = 4000;
const LINE_END = 450;
/** A refusal that comes first may be followed by this many lines of advice. More is a program that carried on. */
const ADVICE_LINES = 8;

const anyOf = (...patterns: string[]) => new RegExp(patterns.join("|"), "i");

/** What an agent's harness says when it will not run a tool. The harness speaks first, and the tool has printed nothing. */
const HARNESS = anyOf(
  "^permission (?:to|for) .{0,900}\\b(?:was|has been|is) (?:auto-)?(?:denied|rejected|refused)",
  "^permission denied and could not request permission",
  "^\\w{1,20} requested permissions? to .{0,900}(?:haven't|have not|not been) granted",
  "^(?:the )?user (?:has )?(?:rejected|denied|declined|refused|did not (?:allow|approve)) (?:permission|access|the|this|to|your|tool|exec)",
  "^the user (?:doesn't|does not) want to (?:proceed|take this action)",
  "^the user has specified a rule which prevents you",
  "^(?:(?:the|this) )?(?:tool|exec|command|patch|operation|action|request|call|execution|edit|write)\\b[^:]{0,80}\\b(?:rejected|denied|blocked|declined|refused|not allowed) by (?:the |a |an |your )?(?:\\w{1,20} )?(?:user|policy|hook|sandbox|admin|operator|rule|configuration|settings)",
  "^(?:tool (?:call|use|execution) )?(?:was )?(?:rejected|denied|blocked) by (?:the )?(?:user|policy)\\W?$",
  "^this (?:command|tool|action) requires approval",
  "^access denied - ",
);
/** Claude Code quotes the command in its refusal, and a command may run over many lines. */
const HARNESS_AROUND_COMMAND = { opens: /^permission to use \S{1,100} with command /i, closes: /has been denied\b/i };

const PHRASES =
  "permission denied|access (?:is |was )?denied|operation not permitted|(?:40[13]\\W{1,3})?(?:forbidden|unauthori[sz]ed)|(?:403\\W{1,3})?resource not accessible by [a-z ]{1,30}|insufficient (?:permissions?|privileges?)|not authori[sz]ed|permission_denied|accessdenied(?:exception)?";

/** Lines that are nothing but a refusal, so that they count even with no error flag. */
const BARE = anyOf(
  `^(?:http(?:/[\\d.]{1,3}| error)?:? )?(?:${PHRASES})[.!]?$`,
  "^(?:/[\\w/]{1,40}/)?[a-z][\\w-]{0,20}: .{1,300}: (?:permission denied|operation not permitted)$",
  "^(?:EACCES: permission denied|EPERM: operation not permitted)(?:, \\w{1,20} '.{0,500}')?$",
  "^(?:PermissionError: )?\\[(?:Errno 13|Errno 1|WinError 5)\\] (?:permission denied|operation not permitted|access is denied)(?:\\.|: .{0,500})?$",
);
/** The start of a line that was read out of a log or found by a search. */
const LOGGED = /^\W{0,2}(?:\d{1,9}[:\t|]|\d{4}[-/]\d\d|\d\d:\d\d|[a-z]{3} {1,2}\d{1,2} \d\d:|\S{1,200}:\d{1,9}:)/i;
const LOG_LEVEL = /^\W?(?:ERROR|WARN|WARNING|INFO|DEBUG|FATAL)\b|^\w{1,20}: (?:ERROR|WARN|WARNING|INFO|DEBUG)\b/;

/** A refusal as the point of an error's line: it opens a clause, and is not in quotes or the middle of a sentence. */
const IN_ERROR = anyOf(
  `(?:^|[:\\])!,.-] {1,3}|[(\\[]|\\b(?:40[13]|failed|error) )(?:${PHRASES})(?![\\w/-]|\\.\\w| (?:character|token|word|import|pattern|key|field|value)s?\\b)`,
  "\\b(?:EACCES|EPERM)(?::|$)|\\b(?:AccessDenied|UnauthorizedAccess|PermissionDenied)(?:Exception|Error)?\\b(?!['\"`])",
  "\\b(?:PERMISSION_DENIED|UnauthorizedOperation|AuthorizationFailed|PermissionError:)(?!['\"`])",
  "\\b(?:http(?:/[\\d.]{1,3}| error)?|status(?: code)?|returned(?: error)?|responded with|error(?: code)?)[ :=]{1,3}40[13]\\b(?!\\.\\d)",
  "\\b40[13] client error\\b|\\bis not authori[sz]ed to\\b|\\bis forbidden: ",
  "\\b(?:you|caller|user|account|token|role) (?:do not|does not|don't|doesn't) have (?:[\\w.]{1,60} )?(?:permissions?|access)\\b",
  "\\bpermission to \\S{1,200} denied\\b|\\baccess to .{1,300} (?:is|was) denied\\b|\\bcommand denied to user\\b",
);
/** A test that fails over a refusal, a warning, and a rate limit that is sent as a 403, are not refusals. */
const NOT_REFUSED = anyOf(
  "\\bassertion|(?:^|\\s)assert(?:\\w{0,20}[ (])|(?:^|\\s)expect(?:ed[ :]|\\()",
  "^\\s{0,8}(?:--- FAIL|FAIL |FAILED \\S{1,200}::|FAILED \\(|not ok \\d|[✕✗×●] )|(?:^|[=,:])\\s{0,8}\\d{1,6} (?:tests? )?(?:failed|failing|passed)\\b",
  "\\brate limit",
);
const WARNING = /^\W{0,2}(?:\w{1,20}:? )?warn(?:ing)?\b/i;
/** Stack frames and the closing lines that runtimes and build tools add under an error. */
const TRAILER =
  /^\s+(?:at |File "|from |\.\.\. \d|\^|(?:errno|code|syscall|path|dest):)|^[}\])]$|^Node\.js v\d|^make(?:\[\d+\])?: \*\*\*/;
/** Programs that go through many files, and report each one that they cannot read beside their results. */
const SWEEP = /^(?:\/[\w/]{1,40}\/)?(?:find|fd|[ef]?grep|rg|ag|du|ls|tree|cat|head|tail|wc|stat|tar|rsync): /;
const SEARCH = /^(?:\/[\w/]{1,40}\/)?(?:find|fd|[ef]?grep|rg|ag|du): /;

/** One file that a program could not use. If other output follows, the program carried on. */
const DIAGNOSTIC = /^\S{1,60}: .{0,900}: (?:Permission denied|Operation not permitted)$/;
const ERROR_PREFIX = /^(?:(?:mcp |tool )?error(?: -?\d{1,6}| executing tool \S{1,80})?: ){1,3}/i;

/** Whether `result` is a refusal. `patterns` are more wordings, as plain text in any case. */
export function isDenial(result: ToolResult, patterns: readonly string[] = [], rules = CURRENT_RULES): boolean {
  if (result.denied !== undefined) return result.denied;
  const { text, error } = unwrap(result);
  const ends = rules.denialSynonyms.reduce(
    (rest, words) => rest.replaceAll(words, "Permission denied"),
    joinedEnds(text, END),
  );
  const lines = outputLines(ends).map((line) => joinedEnds(line, LINE_END));
  const first = (lines[0] ?? "").trim();
  const opening = first.replace(ERROR_PREFIX, "");
  if (HARNESS.test(opening)) return error || lines.length <= ADVICE_LINES;
  if (HARNESS_AROUND_COMMAND.opens.test(opening) && HARNESS_AROUND_COMMAND.closes.test(ends)) return true;

  if (rules.readsCredentials && refusesCaller(result, lines, error)) return true;

  const holdsPattern = (part: string) => patterns.some((each) => part.toLowerCase().includes(each.toLowerCase()));
  if (error) return holdsPattern(joinedEnds(result.text, END)) || failedOnRefusal(lines);
  if (lines.length > ADVICE_LINES || LOGGED.test(first)) return false;
  return holdsPattern(first) || (lines.length === 1 && BARE.test(opening) && !LOG_LEVEL.test(first));
}

const CREDENTIALS = anyOf(
  "\\bbad credentials|\\bauthentication (?:is )?(?:required|failed)\\b|\\brequires authentication|\\bunauthenticated\\b",
  "\\b(?:invalid|incorrect|expired|revoked)[ _]?(?:api[ _-]?key|auth\\b|credentials|access[ _]token)|\\bexpired_?token",
  "\\b(?:token|api[ _-]?key|credentials?)[ _](?:has |have |is )?(?:been )?(?:expired|revoked)\\b",
  "\\b(?:not_authed|missing_scope|insufficient_(?:access|scope))",
);
/** How `curl -i`, a proxy's page and an HTTP client's error begin, none of which need set the error flag. */
const STATUS_FIRST = /^(?:HTTP\/[\d.]{1,3} |Error: .{0,60}status code |<.{0,150}<title>)40[13]\b/is;
const BODY_KEYS = /^(?:errors?|message|code|status(?:_?code)?|ok|documentation_url|request_?id|needed|provided)$/i;

/** Whether a service refuses the caller's key, or says no in a body that holds nothing else. */
function refusesCaller({ text }: ToolResult, lines: string[], error: boolean): boolean {
  if (lines.some((line) => NOT_REFUSED.test(line))) return false;
  if (text.length > END) return false;
  const body = tryParseJson(text);
  const isBody = isObject(body) && Object.keys(body).every((key) => BODY_KEYS.test(key));
  if (isBody && messagesIn(body, 3).some((words) => BARE.test(words) || CREDENTIALS.test(words))) return true;
  const says = (line: string) => CREDENTIALS.test(line) && !LOGGED.test(line) && !WARNING.test(line);
  return STATUS_FIRST.test(text.trimStart()) || (error && lines.length <= ADVICE_LINES && lines.some(says));
}

function joinedEnds(text: string, length: number): string {
  return text.length > 2 * length ? `${text.slice(0, length)} ${text.slice(-length)}` : text;
}

function failedOnRefusal(all: string[]): boolean {
  // Python prints each frame's source line under it.
  const isPython = all.some((line) => line.startsWith("Traceback (most"));
  const lines = all.filter((line) => !TRAILER.test(line) && !(isPython && line.startsWith("    ")));
  if (lines.some((line) => NOT_REFUSED.test(line))) return false;
  const refuses = (line = "") => IN_ERROR.test(line.trimStart()) && !WARNING.test(line);
  const sweeps = lines.filter((line) => SWEEP.test(line) && refuses(line));
  if (sweeps.length > 0) return lines.length === 1 || (sweeps.length === lines.length && !SEARCH.test(lines[0] ?? ""));
  if (refuses(lines.at(-1))) return true;
  const opens = lines.slice(0, 2).some((line) => refuses(line) && !DIAGNOSTIC.test(line) && !LOGGED.test(line));
  return opens && lines.length <= ADVICE_LINES;
}

const MESSAGE_KEYS = ["stdout", "output", "stderr", "error", "errors", "code", "status", "reason", "message", "detail"];

/** Services and some harnesses answer in JSON. Gives the messages in it as lines, and whether it reports a failure. */
function unwrap({ text, error = false }: ToolResult): { text: string; error: boolean } {
  const brace = text.length <= 4 * END ? text.indexOf("{") : -1;
  const body = brace === 0 || (brace > 0 && error) ? tryParseJson(text.slice(brace)) : undefined;
  if (!isObject(body)) return { text, error };
  const outcome = isObject(body.metadata) ? body.metadata : body;
  // A record that has an `error` among other fields describes something else's failure.
  const isError = body.error && Object.keys(body).every((key) => [...MESSAGE_KEYS, "ok", "success"].includes(key));
  const failed = error || (outcome.exit_code ?? outcome.exitCode ?? outcome.returncode) || isError;
  const messages = failed ? messagesIn(body, 3) : [];
  // The parts of a service's error make one statement; a command's output keeps its lines.
  const separator = "stdout" in body || "stderr" in body ? "\n" : ": ";
  if (messages.length === 0) return { text, error };
  return { text: text.slice(0, brace) + messages.join(separator), error: true };
}

function messagesIn(value: unknown, depth: number): string[] {
  if (typeof value === "string") return value.trim() === "" ? [] : [value];
  if (value === 401 || value === 403) return [`HTTP ${value}`];
  if (depth === 0) return [];
  if (Array.isArray(value)) return messagesIn(value[0], depth - 1);
  if (!isObject(value)) return [];
  const fields = Object.entries(value);
  const named = (key: string) => fields.find(([name]) => name.toLowerCase() === key)?.[1];
  return MESSAGE_KEYS.flatMap((key) => messagesIn(named(key), depth - 1));
}
