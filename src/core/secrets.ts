// The one rule that says what a secret is: by its name, or by its form.
import { attempt } from "./errors.js";

/** A secret's text, and the name that it stands under. The text alone has no name. */
export type Secret = string | readonly [name: string, text: string];

export const textOf = (secret: Secret): string => (typeof secret === "string" ? secret : secret[1]);

// These read a name in the form lower_case_words.
const CREDENTIAL =
  "passw(or)?d|passphrase|secret|token|credentials?|(api|access|secret|private|license|signing|encryption|master|subscription|account)_?key";
const SHORT_CREDENTIAL = "(^|_)(pass|sshpass|pwd?|pat|creds|auth|authorization|bearer|cookie|mnemonic)";
const SAYS_CREDENTIAL = new RegExp(`(${CREDENTIAL}|${SHORT_CREDENTIAL})[_\\d]*$|access_key_id$`);
const HAS_CREDENTIAL = new RegExp(`(${CREDENTIAL})(?![a-z])`);
const HINTS = new RegExp(`(${CREDENTIAL}|${SHORT_CREDENTIAL}|(^|_)(key|sig|signature|salt|header))s?(?![a-z])`);
/** As in `TOKEN_URL`: the value only tells of a secret. */
const ABOUT =
  /_(ur[il]|endpoint|host|domain|file|path|dir|name|user(name)?|arn|(client|key)_id|mode|type|header|prefix|method|provider|backend|store|helper|algorithm|policy|scopes?|audience|issuer|region|env|var)$/;
const PUBLIC = /(^|_)(public|publishable|integrity|max|min)_/;
/** Keys that open nothing. */
const LOOKUP_KEY = /(project|issue|cache|sort|partition|primary|routing|group|object|s3|idempotency)_key$/;

const SWITCH = /^(true|false|yes|no|on|off|none|null|[01]?)$/i;
const QUANTITY = /^[\d.]{1,10} ?[a-z]{0,7}$/i;
const PLAIN_WORD = /^(.{0,7}|\p{Lu}?\p{Ll}{1,15}\d{0,2}|(\p{Lu}?\p{Ll}{2,15}){2,4}|\p{Lu}{1,12})$/u;
const PATH = /^(~|\.{1,2}|\/([a-z][a-z\d_-]{1,11}|Users|Volumes|Library))(\/|$)/;
const KEY_FILE = /^[\w./-]+\.(pem|key|json|ya?ml|txt|p8|p12|pfx|crt|der|jks|keystore|keytab|gpg|asc)$/;
/** The value is yet to be filled in, by a shell or a template. */
const REFERENCE = /^(\w+ )?\$([({]|[A-Z_]+$)|\{\{/;
const FALLBACK = /^\$\{\w+:?[-=](.+)\}$/;

/** The tokens whose makers gave them a prefix, JSON Web Tokens, a header's credentials, and chats' webhooks. */
const TOKEN = new RegExp(
  `(?<![\\w-])(?:${[
    "(?:gh[pousr]|github_pat|whsec|shpat|dop_v1|gsk|[sr]k_(?:live|test))_\\w{16,}",
    "(?:npm|hf)_[A-Za-z\\d]{20,}",
    "(?:sk|glpat|xox[abeprs]|xapp|pypi|xai)-(?=[\\w-]{0,40}[A-Z\\d])[\\w-]{20,}",
    "A[KS]IA[A-Z\\d]{16}|AIza[\\w-]{30,}|SG\\.[\\w-]{16,}\\.[\\w-]{16,}|eyJ[\\w-]{8,}\\.eyJ[\\w-]{8,}\\.[\\w-]{8,}",
    "(?<=(?:Bearer|Basic) )(?=[\\w.+/-]{0,40}\\d)[\\w.+/=-]{16,}",
    "(?<=hooks\\.slack\\.com/services/|discord(?:app)?\\.com/api/webhooks/)[\\w/-]{16,}",
  ].join("|")})`,
  "g",
);
/** As in a query, a connection string, a list of flags, JSON or a header. */
const INNER_PAIR =
  /(?<![\w.-])(?=(--[\w-]{1,80} |[\w.-]{1,80}(?:=|": ?|: ?(?=bearer |basic )))["']?((?:bearer |basic |token )?[^\s"';&,#]{1,4000}))/gi;
export const SCHEME = /^(bearer|basic|token) /i;
/** A password may hold a slash that nobody encoded, unless it then reads as a port and a path. */
const USER_INFO = /:\/\/([^\s/:@[]{0,500})(?::([^\s/]{1,500}|(?!\d{1,5}[/,;])(?:(?!:\/\/)[^\s@]){1,500}))?@/g;
/** As in `user:password@tcp(host)/database`, which has no scheme. */
const DSN = /(?:^|[\s=])([\w.-]{1,80}):(?!\/\/)(\S{1,500})@(?:\w{3,10}\(|\/)/g;

function wordsOf(name: string): string {
  const parted = name.slice(-200).replace(/([a-z\d])([A-Z])/g, "$1_$2");
  return parted.toLowerCase().replace(/[^a-z\d]+/g, "_");
}

const looksRandom = (text: string): boolean => !text.split(/[\s_./:@~,-]/, 100).every((word) => PLAIN_WORD.test(word));

/** Whether some value under this name would be a secret for the name's sake. */
export function mayNameSecret(name: string): boolean {
  const words = wordsOf(name);
  return HINTS.test(words) && !PUBLIC.test(words);
}

function isSecretByName(name: string, value: string, suspect: boolean): boolean {
  const words = wordsOf(name);
  if ([SWITCH, PATH, KEY_FILE, REFERENCE].some((form) => form.test(value)) || PUBLIC.test(words)) return false;
  if (SAYS_CREDENTIAL.test(words)) return true;
  if (ABOUT.test(words) || QUANTITY.test(value) || value.includes("://")) return false;
  if (HAS_CREDENTIAL.test(words)) return true;
  if (/(^|_)key$/.test(words) && !LOOKUP_KEY.test(words) && value.length >= 12) return true;
  return (suspect || HINTS.test(words)) && looksRandom(value);
}

function byName(name: string, given: string, suspect = false): Secret[] {
  const value = given.replace(FALLBACK, "$1");
  if (!isSecretByName(name, value, suspect)) return [];
  return [...new Set([value, value.replace(SCHEME, "")])].map((text) => [name, text]);
}

export function percentDecoded(text: string): string {
  return attempt(() => decodeURIComponent(text)) ?? text;
}

/** The secrets in a named value. With `suspect`, its place hints at one, as a header's does, whatever its name. */
export function secretsIn(name: string, given: string, suspect = false): Secret[] {
  const value = given.trim();
  const named = byName(name, value, suspect);
  const pairs = name.includes("INTEGRITY") ? [] : [...value.matchAll(INNER_PAIR)];
  const hook = /webhook/i.test(name) && /^https?:\/\/[^/]+\/([^?]+)/.exec(value)?.[1];
  // A key of many lines is also seen a line at a time.
  const isKey = value.includes("PRIVATE KEY-----") || (named.length > 0 && value.includes("\n"));
  return [
    ...named,
    ...(value.match(TOKEN) ?? []),
    ...((isKey && value.match(/(?<=^|\s|\\n)[\w+/]{20,}=*/g)) || []),
    ...(hook ? hook.split("/").filter(looksRandom) : []),
    ...pairs.flatMap(([, lead = "", text = ""]) => byName(lead.replace(/\W+$/, ""), text)),
    ...[...value.matchAll(USER_INFO), ...value.matchAll(DSN)].flatMap(([, user = "", password]) =>
      password
        ? [...new Set([password, percentDecoded(password)])].flatMap((text) => byName("password", text))
        : byName("user", user, true),
    ),
  ];
}

/** A placeholder such as `ollama` or `postgres` is also an honest word, so it counts only beside its name. */
export function isDistinct(text: string): boolean {
  return text.length >= 12 || (text.length >= 8 && /[^a-z _.-]/i.test(text));
}

/** No command works without these, and none is a place for a secret. */
const ESSENTIAL = /^(PATH|HOME|PWD|OLDPWD|SHELL|USER|LOGNAME|TMPDIR)$/;

export const VARIABLE_NAME = /^[A-Za-z_][\w.-]*$/;

type Variables = Readonly<Record<string, string | undefined>>;

export function secretsOfVariables(variables: Variables): Secret[] {
  return Object.entries(variables).flatMap(([name, value = ""]) =>
    ESSENTIAL.test(name) ? [] : secretsIn(name, value),
  );
}

/** The variables that are secret, or that hold another's secret or one of `known`. */
export function secretNames(variables: Variables, known: readonly Secret[] = []): string[] {
  const texts = [...known, ...secretsOfVariables(variables)].map(textOf).filter(isDistinct);
  const isSecret = (name: string, value = "") =>
    texts.some((text) => value.includes(text)) || secretsIn(name, value).length > 0;
  return Object.keys(variables).filter((name) => !ESSENTIAL.test(name) && isSecret(name, variables[name]));
}

export const PLAIN_HEADER = /^(accept|accept-\w+|content-type|user-agent)$/i;

/** The secrets in how a provider, an MCP server or a program is reached. */
export function secretsInSettings(settings: {
  url?: string;
  headers?: Record<string, string>;
  env?: Variables;
  args?: readonly string[];
}): Secret[] {
  const { url = "", headers = {}, env = {}, args = [] } = settings;
  return [
    ...secretsIn("url", url),
    ...[...new URLSearchParams(url.split("?")[1])].filter(([name]) => name === "key"),
    ...Object.entries(headers).flatMap(([name, value]) => secretsIn(name, value, !PLAIN_HEADER.test(name))),
    ...secretsOfVariables(env),
    ...args.flatMap((arg, at) => secretsIn(/^--[\w-]+$/.exec(args[at - 1] ?? "")?.[0] ?? "", arg)),
  ];
}
