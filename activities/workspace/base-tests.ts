// Which of a ticket's files go back to the base's version for the second run of its check. Only paths decide.
import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { attempt } from "../../src/core/errors.js";
import { fieldsIn, tryParseJson } from "../../src/core/json.js";
import { entriesOf, type Git } from "./git.js";
import type { FilePatch } from "./patches.js";
import { isFile, type TreeChange } from "./trees.js";

const TESTS = [
  /(^|[/._-])(tests?|e2e|test-?data)\/|(^|\/)(__(tests|mocks|snapshots|fixtures)__|fixtures)\/|^(?!.*(src|lib)\/)(.*\/)?specs?\/|^checks?\//i,
  /(^|[/._-])(tests?|spec)([._-][^/]*)?$|\.(snap|golden|bats|feature|t)$/i,
  /(^|\/)([Tt]est[A-Z]\w*|\w+(Tests?|Spec|IT))\.\w+$/,
];
/** Files that change what a test runner does. */
const RUNNERS =
  /(^|\/)((conftest|sitecustomize|usercustomize|pytest|unittest|noxfile)\.py|(\.?pytest|tox)\.(ini|toml)|(jest|vitest|vite|ava|karma|playwright|cypress)\.(conf|config|setup|workspace)\.\w+|\.(mocharc|taprc|rspec|npmrc|yarnrc)(\.\w+)?|bunfig\.toml|phpunit\.xml(\.dist)?|\.cargo\/config(\.toml)?|node_modules\/\.bin\/.+)$/;
const RUNNER_KEYS = ["jest", "mocha", "ava", "tap", "config", "workspaces"];
const PYTEST_SECTION = /^\[tool:pytest.*(\n(?!\[).*)*\n?/gm;
const INTERPRETER =
  /^(\.|source|-?include|(ba|da|z)?sh|node|tsx|ts-node|bun|deno|python[\d.]*|ruby|perl|php|lua|Rscript)$/;
const PREFIX = /^(\w+=.*|-.*|\d+\w?|!|if|then|else|do|while|time|env|exec|timeout|nice|npx|uv|poetry|run|xvfb-run)$/;
const TASK_FILES = ["Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", "Rakefile", "Taskfile.yml"];
/** A script also runs the very programs that it tests, so of those that it runs only these belong to the check. */
const TOOLING = /(^|\/)(\.?ci|scripts?|tools)\/|(check|verify|lint|run|assert|harness)[^/]*$|\.mk$/;

export const isTest = (path: string): boolean => TESTS.some((form) => form.test(path));

/** What a check runs and names, by the base's version of each script. `scripts` are those of a `package.json`. */
async function reachOf(check: string, folder: string, read: (path: string) => Promise<string>) {
  const reach = { programs: new Set<string>(), named: new Set<string>(), scripts: new Set<string>() };

  async function follow(line: string, start: string, inScript = false): Promise<void> {
    let cwd = start;
    for (const command of line.replace(/^\s*#.*/gm, "").split(/[;|&\n()`]/)) {
      const words: string[] = command.match(/[^\s"'<>@]+/g) ?? [];
      const at = (word = "") => posix.join(cwd, word.replace(/^\$\{?\w+\}?\//, "")).replace(/\/$/, "");
      for (const word of words) reach.named.add(at(word));
      const firstFrom = (index: number) => words.slice(index).find((word) => !PREFIX.test(word));
      if (firstFrom(0) === "cd") cwd = at(words.at(-1));
      const run = words.flatMap((word, nth) => (INTERPRETER.test(posix.basename(word)) && firstFrom(nth + 1)) || []);
      const tasks = TASK_FILES.filter((name) => words.includes(name.toLowerCase().replace(/^gnu|file.*/g, "")));
      for (const path of [firstFrom(0), ...run, ...tasks].map(at)) {
        if (reach.programs.has(path) || (inScript && !TOOLING.test(path) && !isTest(path))) continue;
        reach.programs.add(path);
        const text = await read(path);
        if (/\.((ba)?sh|mk)$|file$/.test(path) || /^#!.*sh\b/.test(text)) await follow(text, cwd, true);
        else
          for (const [, name] of text.matchAll(/["'](\.\.?\/[\w./-]+)["']/g))
            await follow(`node ${name}; node ${name}.js; node ${name}.ts`, posix.dirname(path), true);
      }
      if (words.some((word) => /^(p?npm|yarn|bun|turbo|run-[sp]|npm-run-all|--run)$/.test(word)))
        await followScripts(words, cwd);
    }
  }

  async function followScripts(words: string[], cwd: string): Promise<void> {
    const scripts = fieldsIn(packageOf(await read(posix.join(cwd, "package.json"))).scripts);
    const matching = (word: string) => Object.keys(scripts).filter((name) => name.startsWith(word.replace(/\*+$/, "")));
    const names = words.flatMap((word) => (word.endsWith("*") ? matching(word) : word === "t" ? "test" : word));
    for (const name of names.flatMap((each) => [`pre${each}`, each, `post${each}`])) {
      if (reach.scripts.size === reach.scripts.add(name).size) continue;
      if (typeof scripts[name] === "string") await follow(scripts[name], cwd);
    }
  }

  await follow(check, folder);
  return reach;
}

const packageOf = (text: string) => fieldsIn(tryParseJson(text.trim()));

/** Of a file that also lists dependencies, only what runs the tests goes back. Gives undefined if that has not changed. */
async function withOldRunner(path: string, before: string, after: string, names: Set<string>) {
  if (path.endsWith(".cfg")) {
    const [old, now] = [before, after].map((text) => (text.match(PYTEST_SECTION) ?? []).join("").trim());
    return old === now ? undefined : `${after.replace(PYTEST_SECTION, "")}\n${old}\n`;
  }
  if (path.endsWith(".toml")) {
    const { parse, stringify } = await import("smol-toml");
    const [old, now] = [before, after].map((text) => fieldsIn(attempt(() => parse(text))));
    const tool = { ...fieldsIn(now?.tool), pytest: fieldsIn(old?.tool).pytest };
    return isDeepStrictEqual(tool.pytest, fieldsIn(now?.tool).pytest) ? undefined : stringify({ ...now, tool });
  }
  const [old, now] = [packageOf(before), packageOf(after)];
  const [oldScripts, scripts] = [fieldsIn(old.scripts), { ...fieldsIn(now.scripts) }];
  // A script that the check names, and that the base lacks, has no other version.
  for (const name of names)
    if (name in oldScripts || /^(pre|post)/.test(name)) Object.assign(scripts, { [name]: oldScripts[name] });
  const keys = Object.fromEntries(RUNNER_KEYS.map((key) => [key, old[key]]));
  const text = JSON.stringify({ ...now, ...keys, scripts });
  return text === JSON.stringify({ ...now, scripts: fieldsIn(now.scripts) }) ? undefined : text;
}

/** The changes of the ticket to undo, and which paths belong to the check. `cwd` is its folder, from the top. */
export async function baseTests(git: Git, base: string, patches: FilePatch[], check: string, cwd: string) {
  const files = new Set(entriesOf(await git(["ls-tree", "-r", "-z", "--name-only", base])));
  const read = async (path: string) =>
    files.has(path) ? git(["cat-file", "blob", `${base}:${path}`]).catch(() => "") : "";
  const reach = await reachOf(check, cwd, read);
  const old = [...files];
  const hasTests = old.some(isTest);
  const isIn = (path: string, name: string) => `${path}/`.startsWith(`${name}/`);
  const namedNew = [...reach.named].filter((name) => !old.some((path) => isIn(path, name)));
  const belongs = (path: string) => isTest(path) || RUNNERS.test(path) || reach.programs.has(path);
  const sources = patches.filter(({ path }) => !belongs(path) && !/\.(md|rst)$|(^|\/)package\.json$/.test(path));
  const added = sources.flatMap(({ lines }) => lines.filter((line) => line.startsWith("+"))).join("\n");
  // A new file could switch the old tests off. It stays only if the check, or the rest of the change, cannot do without it.
  const isNeeded = (path: string) => {
    const { base: file, name, dir } = posix.parse(path);
    const folder = posix.basename(dir) || ".";
    const mentions = RUNNERS.test(path) ? [] : [file, `mod ${name};`, `${folder}/${name}`, `${folder}.${name}`];
    return !hasTests || namedNew.some((each) => isIn(path, each)) || mentions.some((each) => added.includes(each));
  };
  const moved = movesIn(old, patches);
  const undone = new Map<string, TreeChange>();
  for (const change of patches) {
    const { path, before, after } = change;
    // A module within a Go module is left out of the outer one's tests.
    if (belongs(path) || (path.endsWith("/go.mod") && !isFile(before))) {
      const to = isFile(after) ? path : moved(path);
      if (isFile(before) || !(undone.has(path) || isNeeded(path))) undone.set(to, { ...change, path: to });
    } else if (/(^|\/)(package\.json|pyproject\.toml|setup\.cfg)$/.test(path) && after.startsWith("100")) {
      const now = await git(["cat-file", "blob", after.slice(7)]);
      const stdin = await withOldRunner(path, await read(path), now, reach.scripts);
      const id = stdin && (await git(["hash-object", "-w", "--stdin"], { stdin }));
      if (id) undone.set(path, { ...change, before: `100644 ${id}` });
    }
  }
  return { undone: [...undone.values()], belongs };
}

/** Gives where a file of the base belongs now that its whole folder has moved. */
function movesIn(old: string[], patches: TreeChange[]): (path: string) => string {
  const gone = new Set(patches.flatMap(({ path, after }) => (isFile(after) ? [] : path)));
  const added = patches.flatMap(({ path, before }) => (isFile(before) ? [] : path));
  const foldersOf = (path: string) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1));
  const live = new Set(gone.size > 0 ? old.flatMap((path) => (gone.has(path) ? [] : foldersOf(path))) : []);
  const moves = new Map<string, string>();
  for (const path of [...gone].filter((each) => !isTest(each))) {
    const from = foldersOf(path).find((folder) => !live.has(folder)) ?? "";
    const to = from && !moves.has(from) && added.find((each) => each.endsWith(path.slice(from.length - 1)));
    if (to) moves.set(from, to.slice(0, from.length - path.length));
  }
  return (path) => {
    const [from = "", to = ""] = [...moves].find(([folder]) => path.startsWith(folder)) ?? [];
    return to + path.slice(from.length);
  };
}
