// Learns the secrets in `.env` files, so that they are masked in whatever way a tool comes to show them.
import { readdir, readFile, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { isDistinct, type Secret, secretsIn, textOf } from "../../src/core/secrets.js";
import { decodeLoosely } from "../../src/system/decode.js";
import type { Secrets } from "../common/secrets.js";
import { withHome } from "./held.js";

const ENV_FILE = /(^|\/)(\.env(rc)?([._-][^/]*)?|[^/]+\.env|\.(flaskenv|dev\.vars|npmrc|pypirc))~?$/;
/** Example files hold placeholders, which the project's docs and tests repeat. */
const EXAMPLE = /[._-](example|sample|template|dist|schema)\b[^/]*$/;
/** A line that is commented out counts too, and an unquoted `#` ends a value only after a blank. A parser would drop both. */
const ASSIGNMENT =
  /^[ \t#]{0,80}(?:export |set )?([\w./:@-]{1,200}?)[ \t]{0,80}(?:=|: )[ \t]{0,80}(?:"((?:\\.|[^"\\]){0,20000})"|'([^']{0,20000})'|(.*))/gm;
const PACKAGES = /^(\.git|node_modules|\.?venv)$/;
const BOUNDS = { bytes: 2 ** 20, chars: 100_000, folders: 1000 };

const isEnvFile = (path: string): boolean => ENV_FILE.test(path) && !EXAMPLE.test(path);

export function secretsInEnvFile(text: string): Secret[] {
  // One `export` may set several variables.
  const exported = (text.match(/^[ \t]{0,80}export .*/gm) ?? []).map((line) => line.replace(/ (?=\w+=)/g, "\n"));
  return [text, ...exported]
    .flatMap((part) => [...part.matchAll(ASSIGNMENT)])
    .flatMap(([, name = "", double, single, bare = ""]) =>
      secretsIn(name, double ?? single ?? bare.split(/\s#/, 1)[0] ?? ""),
    );
}

/** The versions of env files that git has printed, which may be on disk no longer. */
function versionsIn(output: string, call: string): string[] {
  if ([...call.matchAll(/\b(?:show|cat-file -p) \S{0,200}:([^\s"]{1,500})/g)].some(([, path = ""]) => isEnvFile(path)))
    return [output];
  const diffs = output.split(/^diff --git /m).filter((diff, at) => at > 0 && isEnvFile(diff.split("\n", 1)[0] ?? ""));
  return diffs.map((diff) => (diff.split("\n\n", 1)[0] ?? "").replace(/^[-+ ]/gm, ""));
}

/** The env files in `top` and below it, from the nearest `most` folders. */
async function envFilesIn(top: string, most: number): Promise<string[]> {
  const [folders, found]: [string[], string[]] = [[top], []];
  for (const folder of folders) {
    for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
      const into = entry.isDirectory() ? folders.length < most && !PACKAGES.test(entry.name) : undefined;
      if (into ?? isEnvFile(entry.name)) (into ? folders : found).push(join(folder, entry.name));
    }
  }
  return found;
}

function namedIn(text: string): string[] {
  const words = new Set(text.slice(0, BOUNDS.chars).split(/[\s"'`:;,=<>|&()\\]+/));
  return [...words].filter((word) => word.length < 1000 && isEnvFile(word) && !/(process|meta)\.env$/.test(word));
}

export class EnvFiles {
  /** By working folder: the env files that are known, each with the time of change at which it was read. */
  private readonly folders = new Map<string, Map<string, number>>();

  constructor(private readonly secrets: Secrets) {}

  /**
   * Reads the env files that are new or have changed: in, below and above `folder`, and those that a model's `call` or
   * some `output` names. A value that the call spells out is the model's own, and no secret.
   */
  async learn(folder: string, output = "", call = ""): Promise<void> {
    const known = this.folders.get(folder);
    const files = known ?? new Map<string, number>();
    const named = namedIn(call);
    // A command may change its folder before it names a file.
    const paths = await envFilesIn(folder, known && named.length === 0 ? 1 : BOUNDS.folders);
    for (let at = folder; !known && at !== dirname(at); at = dirname(at)) paths.push(join(at, "../.env"));
    for (const word of [...named, ...namedIn(output)]) paths.push(resolve(folder, withHome(word)));
    const add = (text: string) =>
      this.secrets.add(
        secretsInEnvFile(text).filter((each) => !isDistinct(textOf(each)) || !call.includes(textOf(each))),
      );
    versionsIn(output, call).forEach(add);
    for (const path of new Set([...paths, ...files.keys()])) {
      const stats = await stat(path).catch(() => undefined);
      if (!stats?.isFile() || stats.size > BOUNDS.bytes || files.get(path) === stats.ctimeMs) continue;
      add(await readFile(path).then(decodeLoosely, () => ""));
      files.set(path, stats.ctimeMs);
    }
    if (this.folders.size >= BOUNDS.folders) this.folders.clear();
    this.folders.set(folder, files);
  }
}
