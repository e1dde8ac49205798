// The options that both a workflow file and the library take. One that is added here reaches the worker's settings.
import * as z from "zod";
import { wordsOfCommand } from "../core/approvals.js";
import { BUILTIN_GROUPS } from "../core/builtin-tools.js";
import { HOST_FORMS, parseHost } from "../core/hosts.js";
import { VARIABLE_NAME } from "../core/secrets.js";
import type { Options } from "./options.js";
import { amount, byName, count, flag, is, listOf, name, oneOf, positive, shape, text, texts } from "./options.js";

/** The check of an option that a workflow file takes too. */
export interface SharedOption<Key = string, Value = unknown, Written = unknown> extends z.ZodType<Value> {
  file: { key: Key; schema: z.ZodOptional<z.ZodType<Written>> };
}

type SharedTable = Record<string, SharedOption>;
type FileKeys<Declared extends SharedTable> = {
  [Name in keyof Declared as Declared[Name]["file"]["key"]]: Declared[Name]["file"]["schema"];
};

/** An option that a file takes as `key`. Editors show `description`. `inFile` is for where a file's check differs. */
function option<Key extends string, Value, Written = Value>(
  key: Key,
  description: string,
  check: z.ZodType<Value>,
  inFile?: z.ZodType<Written>,
): SharedOption<Key, Value, Written> {
  const schema = (inFile ?? (check as z.ZodType as z.ZodType<Written>)).optional().describe(description);
  return Object.assign(check.clone(), { file: { key, schema } });
}

/** The table's options as keys of a mapping in a file. */
export function fileKeys<Declared extends SharedTable>(table: Declared): FileKeys<Declared> {
  return Object.fromEntries(Object.values(table).map(({ file }) => [file.key, file.schema])) as FileKeys<Declared>;
}

/** What a mapping in a file gives for the table's options, under the library's names. */
export function fromFile<Declared extends SharedTable>(table: Declared, mapping: Record<string, unknown> = {}) {
  const given = Object.entries(table).filter(([, { file }]) => mapping[file.key] !== undefined);
  const options = Object.fromEntries(given.map(([name, { file }]) => [name, mapping[file.key]]));
  return options as { [Name in keyof Declared]?: z.output<Declared[Name]["file"]["schema"]> };
}

const url = is<string>("an address that starts with http:// or https://", (value) => {
  return typeof value === "string" && /^https?:\/\//i.test(value) && URL.canParse(value);
});

/** A text of a certain form. A file's message says that it is not `wants`, and has the example as its hint. */
const textThatIs = (form: string, example: string, fits: (value: string) => unknown, wants = form) =>
  text.refine(fits, { error: `must be ${form}, such as ${example}`, params: { wants, example } });
const names = z.array(name, "must be a list");
const host = textThatIs("a host", HOST_FORMS, parseHost, "a host, or a host and a port");
const command = textThatIs("the first words of one command", "git status", wordsOfCommand);
const variable = textThatIs("the name of a variable", "NPM_TOKEN", (value) => VARIABLE_NAME.test(value));

export const MODEL_OPTIONS = {
  temperature: option("temperature", "The sampling temperature.", amount, amount.max(2)),
  /** Output tokens in one reply. */
  maxTokens: option("max_tokens", "Output tokens in one reply.", count, count.max(200_000)),
  /** For one request to a model. Default 600. */
  requestTimeoutSeconds: option(
    "timeout",
    "Seconds that one model request may take. Default 600.",
    positive,
    z.number().min(1),
  ),
  /** For each model, over all of this worker's sessions. */
  requestsPerMinute: option("requests_per_minute", "Paces each worker's model requests.", positive),
  /** In tokens, for a model whose window is not known. */
  contextWindow: option("context_window", "The model's window in tokens, if curfew does not know it.", count),
};

export const PROVIDER_OPTIONS = {
  baseUrl: option("base_url", "The address of the API.", url, text),
  apiKey: option("api_key", "The key. Write ${NAME} to take it from the environment.", name, text),
  /** Sent as `Authorization: Bearer`. */
  bearerToken: option("auth_token", "A bearer token, sent instead of the key.", name, text),
  headers: option("headers", "Sent with every request.", byName(text)),
  /** For `copilot`: the kind of endpoint at `baseUrl`. */
  type: option("type", "For copilot: the kind of API at base_url.", oneOf("openai", "azure", "anthropic")),
  wireApi: option("wire_api", "Which of OpenAI's two APIs to speak.", oneOf("completions", "responses")),
  /** Azure's API version. */
  apiVersion: option("api_version", "Azure's API version.", name, text),
};

/** How to reach one provider. What is left out comes from the provider's usual environment variables. */
export interface ProviderSettings extends Options<typeof PROVIDER_OPTIONS> {}

export const LAUNCH_OPTIONS = {
  command: option("command", "For a coding agent: the program that speaks the Agent Client Protocol.", name, text),
  args: option("args", "For a coding agent: its arguments.", texts),
  env: option("env", "For a coding agent: more environment variables.", byName(text)),
};

export const MCP_TRANSPORT = {
  type: option("type", "The transport. By default it follows from command or url.", oneOf("stdio", "http", "sse")),
  command: option("command", "For stdio: the program.", name, text),
  args: option("args", "For stdio: its arguments.", texts),
  env: option("env", "For stdio: more environment variables.", byName(text)),
  url: option("url", "For http and sse: the address.", url, text),
  headers: option("headers", "For http and sse: sent with every request.", byName(text)),
};

export const MCP_OPTIONS = {
  /** For one call of a tool. */
  timeoutMs: option("timeout", "Milliseconds that one call may take.", positive, z.int()),
  /** Unprefixed names to expose. Absent or with `*`: all. */
  tools: option("tools", "The tools to offer, without the server's prefix. Default all.", names, texts),
  /** Unprefixed names to keep back. */
  disabledTools: option("disabled_tools", "The tools not to offer.", names, texts),
  /** `session`: a process or a connection for each session, which ends with it. Default: one that all share. */
  scope: option("scope", "session gives each session a server of its own. Default shared.", oneOf("shared", "session")),
  /** Sessions go on without it if it cannot start, and the model is told. Default: they fail. */
  optional: option("optional", "Agents go on without it if it cannot start, and are told. Default false.", flag),
};

export type McpServer = Options<typeof MCP_OPTIONS> &
  (
    | { type?: "stdio"; command: string; args?: string[]; env?: Record<string, string> }
    | { type: "http" | "sse"; url: string; headers?: Record<string, string> }
  );

export const OUTPUT_OPTIONS = {
  enabled: option("enabled", "Whether long results are cut. Default true.", flag),
  maxChars: option("max_chars", "The longest result that the model gets. Default 50000.", count, z.int().min(1000)),
  spillToFile: option("spill_to_file", "Whether the whole result is kept in a file. Default true.", flag),
  spillDir: option("spill_dir", "The folder for those files.", name, text),
};

export interface OutputOptions extends Options<typeof OUTPUT_OPTIONS> {}

/** Takes true and false too. Unlike a union, it says what is wrong within any other value. */
const flagOr = <Value>(check: z.ZodType<Value>): z.ZodType<boolean | Value> =>
  z.preprocess((value) => (typeof value === "boolean" ? undefined : value), check.optional()) as z.ZodType<Value>;

const hosts = z.array(host, "must be true, false or a list of hosts");

const CONFINE_OPTIONS = {
  /** Hosts, such as `example.com`, `example.com:443` or `*.example.com`. `true` is the worker's whole network. */
  network: option(
    "network",
    "The hosts that commands reach, or true for all. Default: none.",
    flagOr(hosts),
    z.union([flag, hosts]),
  ),
  /** Files and folders. */
  writable: option("writable", "More files and folders that commands may write.", names, texts),
  readable: option("readable", "Files and folders in the home folder that commands may read.", names, texts),
};

/** What the sandbox lets through, besides the working folder and the system's own files. */
export interface Confine extends Options<typeof CONFINE_OPTIONS> {}

export const TOOL_OPTIONS = {
  builtinTools: option("builtin_tools", "The groups of built-in tools to offer.", listOf(oneOf(...BUILTIN_GROUPS))),
  /** Names of tools that a person must approve each call of. */
  needsApproval: option("needs_approval", "Tools whose every call a person must approve.", listOf(name), texts),
  /** Commands of the built-in shell that need no approval, by their first words. */
  allowCommands: option(
    "allow_commands",
    "Shell commands that need no approval, by their first words.",
    listOf(command),
  ),
  /** Secret variables that the shell, checks and coding agents get all the same, in the files that this worker serves too. */
  passEnv: option("pass_env", "Secret variables that commands and coding agents get all the same.", listOf(variable)),
  /** Runs the built-in shell and the checks in the system's sandbox, for the files that this worker serves too. */
  confine: option(
    "confine",
    "Runs the shell, each check and each setup in the system's sandbox.",
    flagOr(shape<Confine>(CONFINE_OPTIONS)),
    z.union([flag, z.strictObject(fileKeys(CONFINE_OPTIONS))]),
  ),
  /** An approval that nobody gives within this time is refused. By default there is no limit. */
  approvalTimeoutSeconds: option(
    "approval_timeout_seconds",
    "An approval not given in this time is refused.",
    positive,
  ),
  /** How long results are cut. */
  toolOutput: option(
    "tool_output",
    "How long tool results are cut.",
    shape<OutputOptions>(OUTPUT_OPTIONS),
    z.strictObject(fileKeys(OUTPUT_OPTIONS)),
  ),
};

export type ModelOptions = Options<typeof MODEL_OPTIONS>;
export type ToolOptions = Options<typeof TOOL_OPTIONS>;
export type LaunchOptions = Options<typeof LAUNCH_OPTIONS>;
