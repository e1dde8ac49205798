import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { branchesOf } from "../../../src/core/worktree.js";
import { AS_AGENT, BRANCH, COMMIT, worktreeWorld as world } from "../../support/repo.js";
import { workspace } from "../../support/scratch.js";
import { condaProgram } from "../../support/temporal.js";

const KEY = "sk-live-0123456789abcdef";

test("fifty at once, with keys that are no branch names, leave the checkout as it was", async () => {
  const w = world();
  w.write("repo/notes.txt", "my own edit\n");
  const odd = [
    "a b",
    "a-b",
    "A-B",
    "a-b",
    "../..",
    "x.lock",
    "-f",
    "",
    "@{u}",
    "名前",
    "a/b",
    "a",
    "k".repeat(999),
    ".",
  ];
  const branches = branchesOf("my run", [...odd, ...Array.from({ length: 50 - odd.length }, (_, n) => `T-${n}`)]);
  const work = (branch, n) =>
    w.open(`echo ${n} > mine; mkdir deps; touch deps/x`, { branch }).then(() => w.save({ branch }));
  const changes = await Promise.all(branches.map(work));
  expect(changes.map((change) => change.files)).toEqual(branches.map(() => ["mine"]));
  expect(branches.map((branch) => w.git("show", `${branch}:mine`))).toEqual(branches.map((_, n) => String(n)));
  expect([w.git("status", "--porcelain"), w.git("worktree", "list").split("\n").length]).toEqual(["M notes.txt", 1]);
  for (const branch of branches) w.at(branch).forget();
  expect(readdirSync(join(w.home, "worktrees"))).toEqual([]);
});

test.each([
  ["commits by itself", `touch one; ${COMMIT}; touch two`],
  ["moves to another branch", `git checkout -b other; touch one; ${COMMIT}; touch two`],
  ["leaves it all on another branch", `git switch -c other; touch one two; ${COMMIT}; git switch -`],
  ["leaves it all in the stash", `touch one two; git add one; git stash -u`],
  ["has a look at an old commit", `touch one; ${COMMIT}; git checkout main~1; touch two`],
  ["has only a look at an old commit", `touch one two; ${COMMIT}; git checkout main~1`],
  ["is in the middle of a bisect", `touch one two; ${COMMIT}; git bisect start HEAD main~1`],
  ["leaves it all on a detached commit", `git checkout --detach; touch one two; ${COMMIT}; git checkout -`],
  ["stays on a branch of the user's", `touch one; ${COMMIT}; git switch ahead; touch two`],
  ["commits on a branch of the user's", `git switch ahead; touch one; ${COMMIT}; touch two`],
  ["deletes its branch", `git checkout --detach; git branch -D ${BRANCH}; touch one two`],
  ["removes .git", "rm -rf .git; touch one two"],
  [
    "starts a repository anew",
    `rm -rf .git; git init; touch one; ${AS_AGENT} add .; ${AS_AGENT} commit -m New; touch two`,
  ],
  ["breaks its index", "touch one two; echo nonsense > .git/index"],
  ["leaves a lock", "touch one two .git/index.lock"],
  ["packs its objects", `touch one; ${COMMIT}; git gc --prune=now; touch two`],
  ["hides the rest of the files", "touch one two; git sparse-checkout set --no-cone /notes.txt"],
  ["leaves a folder that cannot be written", "touch one two; mkdir -p deps/mod; touch deps/mod/a; chmod 555 deps/mod"],
])("all is on the branch though the agent %s", async (_, script) => {
  const w = world();
  w.commit({ "second.txt": "" });
  w.git("switch", "-c", "ahead");
  w.commit({ "theirs.txt": "" });
  w.git("switch", "main");
  const folder = await w.open(script);
  expect(await w.save()).toMatchObject({ files: ["one", "two"], commit: w.git("rev-parse", BRANCH) });
  expect([existsSync(folder), w.git("fsck", "--no-dangling")]).toEqual([false, ""]);
  expect(w.git("for-each-ref", "--format=%(refname:short)").split("\n")).toEqual(["ahead", BRANCH, "main"]);
});

test("an edit on an old commit joins the branch's own edit of that file", async () => {
  const w = world({ list: "1\n2\n3\n4\n5\n6\n7\n8\n9\n" });
  await w.open(`sed -i s/1/one/ list; ${COMMIT}; git checkout HEAD~1; sed -i s/9/nine/ list`);
  await w.save();
  expect(w.git("show", `${BRANCH}:list`)).toBe("one\n2\n3\n4\n5\n6\n7\n8\nnine");
});

test("a stopped rebase keeps its later commits, and is named", async () => {
  const w = world();
  const theirs = `git switch -c other; echo theirs > notes.txt; ${COMMIT}; git switch -`;
  await w.open(`${theirs}; echo ours > notes.txt; ${COMMIT}; touch later; ${COMMIT}; ! git rebase other`);
  expect(await w.at().save({ message: "Done" }, [])).toMatchObject({
    change: { files: ["later", "notes.txt"], holds: "a rebase that is half done" },
    doubt: "A rebase is left half done. Conflict markers are in notes.txt.",
  });
});

test("another branch and a stash beside the work come back under refs of their own", async () => {
  const w = world();
  await w.open(`git switch -c try/it; touch idea; ${COMMIT}; git switch -; echo x >> notes.txt; git stash; touch work`);
  const { files, aside } = await w.save();
  expect(files).toEqual(["work"]);
  expect(aside.map((ref) => w.git("diff", "--name-only", "main", ref))).toEqual(["idea", "notes.txt"]);
  expect([w.git("branch", "--list").split("\n").length, w.git("stash", "list")]).toEqual([2, ""]);
});

test("a detached commit comes back too, and no ref is named by a secret", async () => {
  const w = world();
  await w.open(
    `git switch -c b-${KEY}; touch a; ${COMMIT}; git switch -d main; touch b; ${COMMIT}; git switch ${BRANCH}; touch work`,
  );
  const { aside } = await w.save({ secrets: [KEY] });
  expect(aside.map((ref) => [ref.split("/").at(-1).slice(0, -8), w.git("diff", "--name-only", "main", ref)])).toEqual([
    ["branch", "a"],
    ["detached", "b"],
  ]);
});

test("nothing that the agent has set git up to run is run, and a repository within keeps the folder", async () => {
  const w = world();
  const trap = w.write("trap", `#!/bin/sh\necho "$0 $*" >> ${w.dir}/ran; exit 1`);
  chmodSync(trap, 0o755);
  for (const hook of ["pre-commit", "post-checkout", "reference-transaction", "post-index-change"])
    execFileSync("cp", [trap, join(w.repo, ".git/hooks", hook)]);
  const settings = [
    "core.fsmonitor",
    "filter.x.clean",
    "diff.external",
    "uploadpack.packObjectsHook",
    "core.sshCommand",
  ];
  const set = settings.map((key) => `git config ${key} ${trap}`).join("; ");
  const folder = await w.open(
    `echo '* filter=x' > .gitattributes; git init -q vendor; touch vendor/patch; ${set}; cd vendor; ${set}`,
  );
  await w.at().tryOut({}, (trial) => trial.clone());
  expect(await w.save()).toMatchObject({ files: [".gitattributes"], insertions: 1, kept: folder });
  w.at().disarm();
  execFileSync("git", ["diff"], { cwd: folder });
  expect([w.lines("ran"), existsSync(join(folder, "vendor/patch"))]).toEqual([[], true]);
});

test.each([
  ["in a commit that it undid", `echo ${KEY} > key; ${COMMIT}; git rm key; ${COMMIT}`, undefined],
  ["in a commit's message", `git commit --allow-empty -m ${KEY}`, undefined],
  ["on another branch", `git switch -c other; echo ${KEY} > key; ${COMMIT}; git switch -`, undefined],
  ["in a new file", `echo A=${KEY} > .env.test; ${COMMIT}`, [".env.test"]],
  ["in an old file", `echo ${KEY} >> notes.txt`, ["notes.txt"]],
  ["in a binary file", `printf '\\0\\377${KEY}\\0' > data`, ["data"]],
  ["in UTF-16", `echo ${KEY} | iconv -t UTF-16 > wide`, ["wide"]],
  ["as a link's target", `ln -s ${KEY} link`, ["link"]],
])("a secret %s enters no object of the user's", async (_, script, secrets) => {
  const w = world();
  const folder = await w.open(`${script}; touch work`);
  const change = await w.save({ secrets: [KEY] });
  expect([change.files, change.secrets]).toEqual([["work"], secrets]);
  expect(w.git("cat-file", "--batch-all-objects", "--batch")).not.toContain(KEY);
  if (!secrets) return;
  expect(change.kept).toBe(folder);
  await w.open(`rm ${secrets[0]}; echo clean > ${secrets[0]}; rm work`);
  expect(await w.save({ secrets: [KEY] })).toMatchObject({ files: secrets });
  expect([existsSync(folder), w.git("cat-file", "--batch-all-objects", "--batch").includes(KEY)]).toEqual([
    false,
    false,
  ]);
});

test("a value that the user has committed is no leak, and the agent's own commits stay", async () => {
  const w = world({ ".env.test": `KEY=${KEY}\n` });
  await w.open(`cp .env.test ci.env; ${COMMIT}`);
  expect(await w.save({ secrets: [KEY] })).toMatchObject({ files: ["ci.env"] });
  expect(w.git("log", "-1", "--format=%s", BRANCH)).toBe("Mine");
});

test("what the setup made or rewrote is left out, and what the agent wrote that git ignores is named", async () => {
  const w = world({ ".gitignore": "deps\nlogs\n*.o\n", lock: "a\n", gone: "", settings: "1\n2\n3\n4\n5\n6\n7\n8\n" });
  const setup =
    "echo b > lock; rm gone; sed -i s/1/local/ settings; mkdir out deps; touch 'out/a [1]' deps/old deps/patched; git init -q tool; touch tool/x";
  const work =
    "sed -i s/8/eight/ settings; touch out/b; echo again > 'out/a [1]'; echo x > deps/patched; mkdir -p src/logs/cache; touch src/logs/a.js a.o";
  const folder = await w.open(`sleep 0.02; ${work}; mkdir -p api/deps; (cd api/deps; touch 1 2 3 4 5 6); ${COMMIT}`, {
    setup,
  });
  expect(await w.save()).toMatchObject({
    files: ["out/b", "settings"],
    ignored: ["a.o", "api/deps/", "deps/patched", "out/a [1]", "src/logs/a.js"],
  });
  expect([w.git("show", `${BRANCH}:settings`), existsSync(folder)]).toEqual(["1\n2\n3\n4\n5\n6\n7\neight", false]);
});

test("each file's patch is cut by itself", async () => {
  const w = world({ "z.test.js": "-- a comment\n" });
  await w.open(
    "seq 200000 > a.lock; rm z.test.js; printf '\\0' > b.bin; echo 1 > 'c d\"'; rm notes.txt; ln -s a.lock notes.txt",
  );
  const { files, insertions, deletions, diff } = await w.save();
  expect([files, insertions, deletions]).toEqual([["a.lock", "b.bin", 'c d"', "notes.txt", "z.test.js"], 200_002, 2]);
  expect(diff).toMatch(/\n\+1000\n.*\n\\ \d+ more lines\ndiff --git a\/b.bin.*Binary files differ.*\n--- a comment$/s);
  expect(diff.length).toBeLessThan(110_000);
});

test("the clone has the user's submodules, and an edit in one keeps the folder", async () => {
  const w = world();
  for (const name of ["inner", "library"]) w.git("clone", "-q", ".", `../${name}`);
  const add = (cwd, name) =>
    w.git("-C", cwd, "-c", "protocol.file.allow=always", "submodule", "add", join(w.dir, name));
  add("../library", "inner");
  w.git("-C", "../library", "commit", "-m", "Inner");
  add(".", "library");
  w.git("-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive");
  w.commit();
  const folder = await w.open('cp library/inner/notes.txt copy; test -z "$(git status --short library)"');
  expect(
    await w
      .at()
      .tryOut({}, async ({ top, clone }) => (await clone()) ?? existsSync(join(top, "library/inner/notes.txt"))),
  ).toBe(true);
  expect([(await w.save()).files, existsSync(folder)]).toEqual([["copy"], false]);
  await w.open("echo more >> library/inner/notes.txt");
  expect(await w.at().save({ message: "Done" }, [])).toMatchObject({
    change: { files: ["copy"], kept: folder },
    doubt: expect.stringContaining("submodule library/inner"),
  });
});

test("a submodule that the user has not checked out is fetched, but from no address of the agent's", async () => {
  const w = world();
  w.git("clone", "-q", ".", "../library");
  w.git("-c", "protocol.file.allow=always", "submodule", "add", join(w.dir, "library"));
  w.commit();
  w.git("clone", "-q", ".", "../copy");
  vi.stubEnv("GIT_ALLOW_PROTOCOL", "file");
  onTestFinished(vi.unstubAllEnvs);
  const planted = `git config -f .gitmodules submodule.x.path x; git config -f .gitmodules submodule.x.url ${w.repo}`;
  const link = "mkdir x; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),x";
  await w.open(`test -f library/notes.txt; ${planted}; ${link}`, { repo: join(w.dir, "copy") });
  const found = await w
    .at()
    .tryOut(
      {},
      async ({ top, clone }) =>
        (await clone()) ?? ["library", "x"].map((name) => readdirSync(join(top, name)).length > 0),
    );
  expect([found, (await w.at().save({ message: "Done" }, [])).doubt]).toEqual([
    [true, false],
    expect.stringContaining("the submodule x,"),
  ]);
});

test.each([
  ["a linked worktree", (w) => w.git("worktree", "add", "../place")],
  [
    "a submodule",
    (w) =>
      w.git("init", "..") && w.git("-C", "..", "-c", "protocol.file.allow=always", "submodule", "add", w.repo, "place"),
  ],
])("the user's checkout may be %s", async (_, make) => {
  const w = world();
  make(w);
  await w.open(`touch one; ${COMMIT}; touch two`, { repo: join(w.dir, "place") });
  expect([(await w.save()).files, w.git("-C", "../place", "status", "--short")]).toEqual([["one", "two"], ""]);
});

test("today's git works, with a reftable and large files", async () => {
  const folders = [await condaProgram("git-lfs", "git-lfs"), await condaProgram("git>=2.48", "git", false)].map(
    dirname,
  );
  vi.stubEnv("PATH", [...folders.reverse(), process.env.PATH].join(delimiter));
  vi.stubEnv("GIT_DEFAULT_REF_FORMAT", "reftable");
  onTestFinished(vi.unstubAllEnvs);
  const w = world();
  w.git("lfs", "install", "--local");
  w.commit({ ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": "old\n" });
  expect([w.git("rev-parse", "--show-ref-format"), w.git("show", "main:old.bin")]).toEqual([
    "reftable",
    expect.stringContaining("oid"),
  ]);
  await w.open('test -z "$(find .git -type f -links +1)"');
  await w.open(`cp old.bin a.bin; echo a >> a.bin; ${COMMIT}; echo b > b.bin; git stash -u; git stash pop`);
  await w.open(`echo ${KEY} > key.bin`);
  const all = (top) => ["old", "a", "b"].map((name) => readFileSync(join(top, `${name}.bin`), "utf8")).join("");
  expect(await w.at().tryOut({}, async ({ top, clone }) => (await clone()) ?? all(top))).toBe("old\nold\na\nb\n");
  expect(await w.save({ secrets: [KEY] })).toMatchObject({ files: ["a.bin", "b.bin"], secrets: ["key.bin"] });
  expect(() => execFileSync("grep", ["-r", KEY, join(w.repo, ".git")])).toThrow();
  w.git("switch", BRANCH);
  expect(all(w.repo)).toBe("old\nold\na\nb\n");
});

test("a secret in a file whose name is not UTF-8 keeps all off the branch", async () => {
  const w = world();
  const folder = await w.open(`touch "$(printf '\\376')"; echo ${KEY} > "$(printf '\\377')"`);
  await expect(w.save({ secrets: [KEY] })).rejects.toThrow(`stay in ${folder}. A secret is in`);
  expect(w.git("rev-parse", BRANCH)).toBe(w.git("rev-parse", "main"));
});

test.each([
  ["shallow", ["--depth", "1"]],
  ["partial and sparse", ["--filter=blob:none", "--sparse"]],
])("a %s checkout works, and a script pushes to its remote by a relative path", async (_, flags) => {
  const w = world();
  w.commit({ "api/main.js": "old\n", "web/page": "page\n" });
  w.git("clone", "-q", "--bare", ".", "../origin.git");
  w.git("-C", "../origin.git", "config", "uploadpack.allowFilter", "true");
  execFileSync("git", ["clone", "-q", ...flags, `file://${w.dir}/origin.git`, "copy"], { cwd: w.dir });
  w.git("-C", "../copy", "remote", "set-url", "--push", "origin", "../origin.git");
  const script = `git log > /dev/null; mkdir -p api; echo new > api/main.js; git add --sparse api; git commit -m Mine; git push origin HEAD; touch one`;
  await w.open(script, { repo: join(w.dir, "copy") });
  expect((await w.save()).files).toEqual(["api/main.js", "one"]);
  w.git("-C", "../copy", "push", "origin", BRANCH);
  expect(w.git("-C", "../origin.git", "log", "--format=%s", `main..${BRANCH}`)).toBe("Done\nMine");
});

test("the clone reads the settings that the user has for the checkout's path", async () => {
  const w = world();
  w.git(
    "config",
    `includeIf.gitdir:${w.repo}/.path`,
    w.write("work.config", "[user]\nname = At Work\nemail = w@example.com\n[x]\ny = z\n"),
  );
  await w.open(`git config --get-all x.y > seen; ${COMMIT}; touch more`);
  await w.save();
  expect([w.git("show", `${BRANCH}:seen`), w.git("log", "--format=%an", `main..${BRANCH}`)]).toEqual([
    "z",
    "At Work\nAt Work",
  ]);
});

test("a checkout that is on the branch follows a retry, or stays behind with its edits", async () => {
  const w = world();
  await w.open("echo 1 > one");
  await w.save();
  w.git("switch", BRANCH);
  w.commit({ hint: "" });
  w.write("repo/notes.txt", "mine\n");
  await w.open("test -f hint; echo 2 > one");
  w.write("repo/meanwhile", "");
  w.git("add", "meanwhile");
  w.git("commit", "-m", "Meanwhile");
  expect((await w.save()).files).toEqual(["hint", "meanwhile", "one"]);
  expect([w.git("status", "--short", "--branch"), w.lines("repo/one")]).toEqual([`## ${BRANCH}\n M notes.txt`, ["2"]]);
  await w.open("echo theirs > notes.txt");
  await w.save();
  expect([w.git("status", "--short", "--branch"), w.lines("repo/notes.txt")]).toEqual([
    "## HEAD (no branch)\n M notes.txt",
    ["mine"],
  ]);
  expect(w.git("show", `${BRANCH}:notes.txt`)).toBe("theirs");
});

test("another run's branch or folder is refused, unless the base has its work", async () => {
  const w = world();
  await w.open("touch one");
  await expect(w.open("true", { origin: "other" })).rejects.toThrow(/The folder .* another run with this id/);
  await w.save();
  await expect(w.open("true", { origin: "other" })).rejects.toThrow(
    `The branch ${BRANCH} holds the work of another run`,
  );
  w.git("merge", BRANCH);
  w.commit({ later: "" });
  await w.open("test -f later; touch two", { origin: "other", base: "main" });
  expect((await w.save()).files).toEqual(["two"]);
});

test("each step can be done again, and a half-removed worktree is not taken for work", async () => {
  const w = world();
  const setup = `echo >> ${w.dir}/setups; test -f tried || ! touch tried`;
  await expect(w.open("true", { setup })).rejects.toThrow("Command failed");
  for (const _ of [1, 2]) await w.open("true", { setup });
  expect(readFileSync(join(w.dir, "setups"), "utf8")).toBe("\n\n");
  const folder = await w.open("touch one");
  for (const name of ["files", "scratch"]) workspace(`${folder}.git`).write(`${name}.index.lock`, "");
  const change = await w.save();
  workspace(folder).write("left", "by a removal that was cut short");
  expect(await w.save()).toEqual(change);
  rmSync(await w.open("test -f one"), { recursive: true });
  expect(readFileSync(join(await w.open(), "notes.txt"), "utf8")).toBe("notes\n");
});

test("what a setup that failed has made reaches no branch", async () => {
  const w = world();
  await expect(w.open("true", { setup: "touch half; false" })).rejects.toThrow("Command failed");
  expect([await w.save(), w.git("rev-parse", BRANCH)]).toEqual([undefined, w.git("rev-parse", "main")]);
});

test("a working_dir in the checkout leads to the same place in the worktree", async () => {
  const w = world();
  const folder = await w.open();
  const place = (path, from = w.dir) => w.at().copy.folder(path, from);
  expect(["", ".", "repo", w.repo, "repo/api", "api", "/usr"].map((path) => place(path))).toEqual([
    ...Array(4).fill(folder),
    ...Array(2).fill(join(folder, "api")),
    "/usr",
  ]);
});

test("what is no repository, no commit or a branch in the way is refused, and named", async () => {
  const w = world();
  await expect(w.open("true", { repo: w.dir })).rejects.toThrow(`needs a git repository in ${w.dir}`);
  await expect(w.open("true", { base: "--all" })).rejects.toThrow('"--all", is no commit');
  w.git("branch", "curfew");
  await expect(w.open()).rejects.toThrow(/refs\/heads\/curfew' exists.*Rename the branch/);
});
