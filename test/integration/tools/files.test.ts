import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { builtinTools } from "../../../activities/tools/builtin/index.js";
import { globMatcher } from "../../../activities/tools/builtin/walk.js";
import { cutOutput } from "../../../activities/tools/output.js";
import { scratch, startWorker } from "../../support/processes.js";
import { makeRepo } from "../../support/repo.js";
import { caller } from "../../support/tools.js";

/** A working folder with these files, beside a folder whose name starts the same. */
function setUp(files: Record<string, string | Buffer> = {}) {
  const top = scratch();
  const [folder, outside] = [join(top, "work"), join(top, "work-not")];
  for (const [name, content] of Object.entries({ ...files, "../work-not/private": "hidden" })) {
    fs.mkdirSync(dirname(join(folder, name)), { recursive: true });
    fs.writeFileSync(join(folder, name), content);
  }
  fs.mkdirSync(folder, { recursive: true });
  const call = caller(builtinTools(["read", "write"], { folder, secrets: [] }));
  const link = (name: string, target: string) => fs.symlinkSync(target, join(folder, name));
  return { folder, outside, call, link, read: (name: string) => fs.readFileSync(join(folder, name), "utf8") };
}

const failed = (message: RegExp) => ({ text: expect.stringMatching(message), error: true, denied: false });

test("each group gives its tools", () => {
  const tools = builtinTools(["read", "write", "shell", "delegate", "read"], { folder: ".", secrets: [] });
  expect(tools.map(({ name, effect }) => `${name} ${effect}`)).toEqual([
    "read_file read",
    "list_files read",
    "search_files read",
    "write_file idempotent",
    "edit_file once",
    "shell once",
  ]);
  expect(tools.every(({ hostBound, schema }) => hostBound && schema.type === "object")).toBe(true);
});

describe("the working folder", () => {
  test("cannot be left, by path or by link", async () => {
    const { call, link, outside } = setUp();
    link("file", join(outside, "private"));
    link("parent", "../work-not");
    link("dangling", join(outside, "new"));
    link("chain", "dangling");
    link("dangling-parent", join(outside, "missing"));
    const paths = ["..", "../work-not/private", join(outside, "private"), "file", "parent", "parent/private"];
    paths.push("parent/a/b", "dangling", "chain", "dangling-parent/a", "a/../../work-not/new");
    for (const path of paths) {
      for (const tool of ["read_file", "list_files", "search_files", "write_file", "edit_file"]) {
        const result = await call(tool, { path, content: "x", pattern: ".", old_text: "hidden", new_text: "x" });
        expect(result, `${tool} ${path}`).toMatchObject({ error: true, denied: true });
      }
    }
    expect(fs.readdirSync(outside)).toEqual(["private"]);
    expect(fs.readFileSync(join(outside, "private"), "utf8")).toBe("hidden");
    expect((await call("list_files", { depth: 9 })).text).toBe("chain@\ndangling@\ndangling-parent@\nfile@\nparent@");
    expect((await call("search_files", { pattern: "hidden" })).text).toBe("[No matches.]");
  });

  test("may be a link, and hold links to itself", async () => {
    const { folder, link, read } = setUp({ "..dots": "1" });
    const alias = join(scratch(), "alias");
    fs.symlinkSync(folder, alias);
    link("later", "made/here");
    const call = caller(builtinTools(["read", "write"], { folder: alias, secrets: [] }));
    expect((await call("read_file", { path: join(alias, "..dots") })).text).toBe("1");
    await call("write_file", { path: "later", content: "2" });
    expect(read("made/here")).toBe("2");
  });

  test("does not hide spill files, if they are allowed", async () => {
    const { folder, outside, call } = setUp();
    const toolOutput = { enabled: true, maxChars: 1000, spillToFile: true, spillDir: outside };
    const owner = { home: outside, codecs: [], context: { workflowId: "run" } };
    const path = / is in (.*)\]/.exec(await cutOutput(`${"a".repeat(1000)}\nend`, toolOutput, owner))?.[1] ?? "";
    const allowed = caller(builtinTools(["read"], { folder, secrets: [], toolOutput }));
    expect((await allowed("read_file", { path, start_line: 2 })).text).toBe("end");
    expect((await allowed("read_file", { path: join(outside, "private") })).denied).toBe(true);
    expect((await call("read_file", { path })).denied).toBe(true);
  });
});

test("the system's refusals are denials", async () => {
  const { folder } = setUp({ closed: "1", frozen: "1" });
  fs.chmodSync(dirname(folder), 0o755);
  fs.chmodSync(folder, 0o777);
  fs.chmodSync(join(folder, "closed"), 0);
  fs.chmodSync(join(folder, "frozen"), 0o444);
  const { worker } = startWorker(
    ["activities/tools/builtin/index.ts"],
    `import { builtinTools } from "./activities/tools/builtin/index.js";
    const [read, , search, write] = builtinTools(["read", "write"], { folder: ${JSON.stringify(folder)}, secrets: [] });
    // Root is refused nothing.
    if (process.getuid() === 0) process.setuid(65534);
    const calls = [[read, { path: "closed" }], [write, { path: "frozen", content: "" }], [search, { pattern: "1" }]];
    const context = { signal: new AbortController().signal };
    console.log(JSON.stringify(await Promise.all(calls.map(([tool, args]) => tool.run(args, context)))));`,
  );
  expect(JSON.parse(await text(worker.stdout))).toMatchObject([
    { denied: true },
    { denied: true },
    { denied: false, text: "frozen:1:1\n[Unreadable or too large: closed]" },
  ]);
});

test("FIFOs, binaries, huge files and loops are errors, and searches pass over them", async () => {
  const { folder, call, link } = setUp({ binary: Buffer.from("hit\0"), huge: "hit\n".repeat(3000), plain: "hit" });
  execFileSync("mkfifo", [join(folder, "fifo")]);
  fs.truncateSync(join(folder, "huge"), 2 ** 33);
  link("loop", "loop");
  link("spiral", "missing/../spiral");
  const edit = { old_text: "hit", new_text: "", content: "", pattern: "hit" };
  for (const tool of ["read_file", "write_file", "edit_file", "search_files"]) {
    expect(await call(tool, { path: "fifo", ...edit })).toEqual(failed(/not a regular file/));
    expect(await call(tool, { path: "loop", ...edit })).toEqual(failed(/too many/));
    expect(await call(tool, { path: "spiral", ...edit })).toEqual(failed(/too many/));
  }
  expect(await call("read_file", { path: "binary" })).toEqual(failed(/binary file of 4 bytes/));
  expect(await call("edit_file", { path: "binary", ...edit })).toEqual(failed(/not UTF-8/));
  expect(await call("edit_file", { path: "huge", ...edit })).toEqual(failed(/too large/));
  expect((await call("read_file", { path: "huge" })).text).toMatch(/start_line 3001\.\]$/);
  expect((await call("search_files", { pattern: "hit" })).text).toBe("plain:1:hit\n[Unreadable or too large: huge]");
});

describe("read_file", () => {
  test("gives the exact text, which is never a denial", async () => {
    const { call } = setUp({ log: "Permission denied", empty: "" });
    expect(await call("read_file", { path: "log", end_line: null })).toMatchObject({
      text: "Permission denied",
      denied: false,
    });
    expect((await call("read_file", { path: "empty" })).text).toBe("[The file is empty.]");
  });

  test("reads ranges, and says what is wrong with a call", async () => {
    const { call } = setUp({ a: "1\n2\n3" });
    expect((await call("read_file", { path: "a", start_line: 2, end_line: 2 })).text).toBe("2\n");
    expect((await call("read_file", { path: "a", start_line: 2, end_line: 9 })).text).toBe("2\n3");
    expect(await call("read_file", { path: "a", start_line: 4 })).toEqual(failed(/has 3 lines/));
    expect(await call("read_file", { path: "a", start_line: 2, end_line: 1 })).toEqual(failed(/before/));
    expect(await call("read_file", { path: "b" })).toMatchObject(failed(/b does not exist/));
    expect(await call("read_file", { path: "." })).toEqual(failed(/is a folder/));
    expect(await call("read_file", {})).toEqual(failed(/path: /));
  });

  test("leads through a long file with nothing lost", async () => {
    const whole = Array.from({ length: 120_000 }, (_, line) => `lïne ${line}\n`).join("");
    const { call } = setUp({ long: whole, wide: "x".repeat(1e6), euros: `x${"€".repeat(1e5)}` });
    let got = "";
    for (let next = 1; next; ) {
      const [page, note] = (await call("read_file", { path: "long", start_line: next })).text.split("[");
      got += page;
      next = Number(/start_line (\d+)/.exec(note ?? "")?.[1]);
    }
    expect(got === whole).toBe(true);
    expect((await call("read_file", { path: "wide" })).text).toMatch(/^x{48000}\n\[Line 1 is too long/);
    expect((await call("read_file", { path: "euros" })).text).toMatch(/^x€{15999}\n\[Line 1 is too long/);
  });
});

describe("listing and searching", () => {
  const tree = { "a.md": "One\r\ntwo\r\n", "src/b.ts": "one", "src/deep/c.ts": "", "node_modules/d.ts": "one" };

  test("list_files goes two levels down, or wherever a glob fits", async () => {
    const { call } = setUp(tree);
    expect((await call("list_files")).text).toBe("a.md\nnode_modules/\nsrc/\nsrc/b.ts\nsrc/deep/");
    expect((await call("list_files", { glob: "*.ts" })).text).toBe("src/b.ts\nsrc/deep/c.ts");
    expect((await call("list_files", { path: "src", glob: "deep/*" })).text).toBe("src/deep/c.ts");
    expect((await call("list_files", { path: "node_modules" })).text).toBe("node_modules/d.ts");
  });

  test("search_files takes a case flag, a glob or a file", async () => {
    const { call } = setUp(tree);
    expect((await call("search_files", { pattern: "^one$", ignore_case: true })).text).toBe(
      "a.md:1:One\nsrc/b.ts:1:one",
    );
    expect((await call("search_files", { pattern: "(?i)ONE", glob: "*.md" })).text).toBe("a.md:1:One");
    expect((await call("search_files", { pattern: "tw", path: "a.md" })).text).toBe("a.md:2:two");
    expect(await call("search_files", { pattern: "f(" })).toEqual(failed(/not a valid regular expression/));
  });

  test("both are bounded", async () => {
    const files = Object.fromEntries(Array.from({ length: 1100 }, (_, index) => [`f${index}`, "hit"]));
    const { call } = setUp({ ...files, wide: `${"x".repeat(1e6)}needle${"x".repeat(1e6)}` });
    expect((await call("list_files")).text).toMatch(/^(f\d+\n){1000}\[Stopped after 1000/);
    expect((await call("search_files", { pattern: "hit" })).text).toMatch(/^(.*:hit\n){200}\[Stopped after 200/);
    expect((await call("search_files", { pattern: "needle" })).text).toMatch(/^wide:1:…x{100}needlex{194}…$/);
  });

  test("a pattern that backtracks holds up nothing else, and ends", async () => {
    const { call } = setUp({ a: `${"a".repeat(100)}!` });
    const abort = new AbortController();
    const aborted = call("search_files", { pattern: "(a+)+$" }, abort.signal);
    const hostile = call("search_files", { pattern: "(a+)+$" });
    const healthy = await Promise.all(Array.from({ length: 8 }, () => call("search_files", { pattern: "!" })));
    expect(healthy.every((result) => result.text.startsWith("a:1:"))).toBe(true);
    abort.abort(new Error("deadline"));
    await expect(aborted).rejects.toThrow("deadline");
    expect(await hostile).toEqual(failed(/too long to match/));
  });

  test.each([
    ["*.ts", "a/b.ts", true],
    ["*.ts", "a.ts/b", false],
    ["./a/*.ts", "a/b/c.ts", false],
    ["a/**/*.{js,ts}", "a/c.ts", true],
    ["a/**/?.{j{s,sx},ts}", "a/b/c/d.jsx", true],
    [`${"*a".repeat(100)}b`, "a".repeat(250), false],
  ])("glob %#", (glob, path, fits) => {
    expect(globMatcher(glob)(path)).toBe(fits);
  });
});

describe("what git ignores", () => {
  const NOTE = expect.stringMatching(/git ignores is left out/);
  function project() {
    const hits = [
      "repo/.venv/lib/a",
      "repo/src/gen/b",
      "repo/src/c.log",
      "repo/src/keep.log",
      "repo/mine",
      "repo/new/d",
      "repo/new/é.log",
    ];
    const space = setUp(Object.fromEntries(hits.map((name) => [name, "hit"])));
    const git = makeRepo(space.folder, { "src/app": "hit", "old.log": "hit" });
    git("rm", "-r", "--cached", ".venv", "src/gen", "src/c.log", "src/keep.log", "mine", "new");
    const rules = {
      ".gitignore": ".venv/\n*.log\n",
      "src/.gitignore": "gen/\n!keep.log\n",
      ".git/info/exclude": "mine\n",
    };
    for (const [name, text] of Object.entries(rules)) fs.writeFileSync(join(space.folder, "repo", name), text);
    const found = async (args: object) =>
      (await space.call("search_files", { pattern: "^hit", ...args })).text.replace(/repo\/|:1:hit/g, "").split("\n");
    return { ...space, git, found };
  }

  test("is left out, with a note, from within the repository or above it. A tracked file is not.", async () => {
    const { found, call } = project();
    for (const path of [".", "repo"])
      expect(await found({ path })).toEqual(["new/d", "old.log", "src/app", "src/keep.log", NOTE]);
    expect(await found({ path: "repo/src" })).toEqual(["src/app", "src/keep.log", NOTE]);
    expect((await call("list_files", { path: "repo/new" })).text.split("\n")).toEqual(["repo/new/d", NOTE]);
  });

  test("is there when it is named or asked for", async () => {
    const { found } = project();
    for (const path of ["repo/.venv", "repo/.venv/lib", "repo/.venv/lib/a"])
      expect(await found({ path })).toEqual([".venv/lib/a"]);
    expect(await found({ include_ignored: true })).toHaveLength(9);
  });

  test("is left out of a worktree, by the rules of its repository", async () => {
    const { found, git, folder } = project();
    git("commit", "--no-gpg-sign", "-m", "Untrack");
    git("worktree", "add", "../tree");
    fs.writeFileSync(join(folder, "tree/mine"), "hit");
    expect(await found({ path: "tree" })).toEqual(["tree/old.log", "tree/src/app", NOTE]);
  });

  test("is there where git is missing", async () => {
    const { found } = project();
    vi.stubEnv("PATH", scratch());
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(await found({ path: "repo" })).toHaveLength(9);
  });

  test("is found with no program that the repository names", async () => {
    const { found, git, folder } = project();
    git("config", "core.fsmonitor", `touch ${folder}/ran`);
    expect(await found({ path: "repo" })).toContainEqual(NOTE);
    expect(fs.existsSync(join(folder, "ran"))).toBe(false);
  });
});

describe("writing", () => {
  test("makes folders, keeps the mode and leaves no draft", async () => {
    const { call, folder, read } = setUp();
    expect(await call("write_file", { path: "a/b", content: "é" })).toMatchObject({
      text: "Wrote 2 bytes to a/b.",
      denied: false,
    });
    fs.chmodSync(join(folder, "a/b"), 0o775);
    await call("write_file", { path: "a/b", content: "" });
    expect([read("a/b"), fs.statSync(join(folder, "a/b")).mode & 0o777]).toEqual(["", 0o775]);
    expect(fs.readdirSync(join(folder, "a"))).toEqual(["b"]);
    expect(await call("write_file", { path: "a/b/c", content: "" })).toMatchObject({ error: true, denied: false });
  });

  test("an edit needs one place, or replace_all", async () => {
    const { call, read } = setUp({ a: "x y x" });
    expect(await call("edit_file", { path: "a", old_text: "z", new_text: "" })).toEqual(failed(/is not in a/));
    expect(await call("edit_file", { path: "a", old_text: "x", new_text: "" })).toEqual(failed(/2 times/));
    await call("edit_file", { path: "a", old_text: "y", new_text: "$&" });
    await call("edit_file", { path: "a", old_text: "x", new_text: "z", replace_all: true });
    expect(read("a")).toBe("z $& z");
  });

  test("an edit keeps line endings and a byte order mark", async () => {
    const { call, read } = setUp({ a: "\ufeff1\r\n2\r\n" });
    await call("edit_file", { path: "a", old_text: "1\n2", new_text: "3\n4" });
    await call("edit_file", { path: "a", old_text: "4", new_text: "5\n6" });
    expect(read("a")).toBe("\ufeff3\r\n5\r\n6\r\n");
  });

  test.each([
    ["CRLF", "a\r\nb\r\n", "a\nx\ny\n", "a\r\nx\r\ny\r\n"],
    ["LF", "a\nb\n", "a\r\nx", "a\nx"],
    ["CR", "a\rb\r", "a\nx\n", "a\rx\r"],
    ["a mark", "\ufeffa", "b\r\nc\n", "\ufeffb\r\nc\n"],
    ["a mark, once", "\ufeffa\r\n", "\ufeffb\r\n", "\ufeffb\r\n"],
    ["a carriage return within a line", "1%\r2%\n", "1%\r3%\n", "1%\r3%\n"],
    ["mixed ends", "a\r\n\nb\r\n\r\nc\nd\r\n", "b\nnew\n\nC\nd\nlast\n", "b\r\nnew\r\n\r\nC\nd\r\nlast\r\n"],
    ["mixed ends, where all lines change", "a\r\nb\n".repeat(2000), "c\nd\n".repeat(2000), "c\r\nd\n".repeat(2000)],
  ])("a write keeps %s", async (_, before, content, after) => {
    const { call, read } = setUp({ a: before });
    await call("write_file", { path: "a", content });
    expect(read("a")).toBe(after);
  });

  test("an edit matches across mixed ends, and changes no other line's", async () => {
    const { call, read } = setUp({ a: "\ufeff1\r\n2\n3\r\n4\n" });
    await call("edit_file", { path: "a", old_text: "\ufeff1\n2\n3", new_text: "0\n2\n3\n3.5" });
    expect(read("a")).toBe("\ufeff0\r\n2\n3\r\n3.5\r\n4\n");
  });

  test.each([
    ["Latin-1", Buffer.from("price=5\ntitle=Crème\n", "latin1"), /not UTF-8 text at line 2/],
    ["UTF-16", Buffer.from("\ufeffprice=5\n", "utf16le"), /not UTF-8/],
  ])("a file in %s can be searched, but not read or changed", async (_, bytes, message) => {
    const { call, folder } = setUp({ a: bytes });
    for (const tool of ["read_file", "write_file", "edit_file"])
      expect(await call(tool, { path: "a", content: "", old_text: "5", new_text: "6" })).toEqual(failed(message));
    expect(fs.readFileSync(join(folder, "a"))).toEqual(bytes);
    expect((await call("search_files", { pattern: "^price" })).text).toBe("a:1:price=5");
  });

  test("a write that runs again after a crash takes its own work for no change", async () => {
    const { folder, call, read } = setUp({ a: "0" });
    const [tool] = builtinTools(["write"], { folder, secrets: [] });
    const first = { role: "tool", call: "1", tool: "read_file", ...(await call("read_file", { path: "a" })) } as const;
    const write = async (repeated: boolean) => {
      const past = { repeated, began: async () => 0, results: async () => [first] };
      const context = { signal: new AbortController().signal, context: {}, idempotencyKey: "", past };
      return (await tool?.run({ path: "a", content: "1" }, context))?.text.split(" ")[0];
    };
    // A first attempt that finds the same text has met another agent's count.
    expect([await write(false), await write(true), await write(false)]).toEqual(["Wrote", "Wrote", "Nothing"]);
    fs.appendFileSync(join(folder, "a"), "2");
    expect([await write(true), read("a")]).toEqual(["Nothing", "12"]);
  });

  test("edits at the same time lose nothing", async () => {
    const { call, read } = setUp({ a: "abcdefgh" });
    await Promise.all([..."abcdefgh"].map((old_text) => call("edit_file", { path: "a", old_text, new_text: "-" })));
    expect(read("a")).toBe("--------");
  });
});
