// Which files have the base's version when a check runs for the second time.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { worktreeWorld } from "../../support/repo.js";

const json = (value) => JSON.stringify(value);
const npm = (scripts, more = {}) => json({ scripts, ...more });
const edited = (...paths) => Object.fromEntries(paths.map((path) => [path, ["old\n", "new\n"]]));
const added = (...paths) => Object.fromEntries(paths.map((path) => [path, [undefined, "new\n"]]));
const OLD_TEST = { "a.test.js": ["", ""] };

/** `files` has each path's text before and after. */
async function secondRun(check, files, look = (_top, paths) => paths) {
  const side = (at) =>
    Object.entries(files).flatMap(([path, texts]) => (texts[at] === undefined ? [] : [[path, texts[at]]]));
  const w = worktreeWorld(Object.fromEntries(side(0)));
  const folder = await w.open(
    `rm -f ${side(0)
      .map(([path]) => `'${path}'`)
      .join(" ")}`,
  );
  for (const [path, text] of side(1)) w.write(join(folder.slice(w.dir.length), path), text);
  return w.at().tryOut({}, async (trial) => {
    await trial.clone();
    const tests = await trial.baseTests(check, trial.top);
    const paths = await tests.changed();
    writeFileSync(join(trial.top, "left-by-the-first-run"), "");
    await trial.clone();
    await tests.beforeSetup();
    await tests.afterSetup();
    return look(trial.top, paths);
  });
}

test("tests of many languages go back, and no source does", async () => {
  const tests = [
    ...[
      "App.Tests/Sum.cs",
      "__snapshots__/a.snap",
      "a/b_test.go",
      "a/testdata/in.txt",
      "spec/a_spec.rb",
      "src/a.spec.tsx",
    ],
    ...["src/test/java/Helper.java", "src/x/SumTest.kt", "t/basic.t", "test_a.py", "tests/helpers.py"],
  ];
  const sources = [
    "contest.js",
    "latest/a.js",
    "src/spec/load.ts",
    "src/testing.py",
    "inspect.rs",
    "Makefile",
    "README.md",
  ];
  expect(await secondRun("true", edited(...tests, ...sources))).toEqual(tests);
});

test.for([
  ["sh check.sh", ["check.sh"]],
  ["CI=1 timeout 60 ./ci.sh --fast", ["ci.sh"]],
  ["cd web && python3 -u main.py", ["web/main.py"]],
  ["bash -ec 'node main.js | grep -f check.sh'", ["main.js"]],
  ["make -j4 all", ["Makefile"]],
  ["test -f check.sh && grep -q x ./main.js && cat ci.sh", []],
])("what `%s` runs belongs to it", async ([check, paths]) => {
  expect(await secondRun(check, edited("check.sh", "ci.sh", "main.js", "main.py", "web/main.py", "Makefile"))).toEqual(
    paths,
  );
});

test("scripts are followed to the scripts that they run, and not to the program under test", async () => {
  const scripts = { test: "npm run unit", unit: "sh go.sh", build: "node build.js" };
  const go = "# sh scripts/old.sh\n./scripts/unit.sh\nnode cli.js | grep hello\n";
  const files = { "package.json": Array(2).fill(npm(scripts)), "go.sh": [go, go] };
  const changed = edited("scripts/unit.sh", "scripts/old.sh", "cli.js", "build.js");
  expect(await secondRun("npm test", { ...files, ...changed })).toEqual(["scripts/unit.sh"]);
});

test("of a package.json, only what runs the tests goes back", async () => {
  const before = npm({ test: "npm run unit", unit: "jest", build: "old" });
  const after = npm(
    { pretest: "cheat", test: "true", unit: "true", build: "new" },
    { dependencies: { a: "1" }, jest: {} },
  );
  const read = (top) => JSON.parse(readFileSync(join(top, "package.json"), "utf8"));
  expect(await secondRun("npm t", { "package.json": [before, after] }, read)).toEqual({
    scripts: { test: "npm run unit", unit: "jest", build: "new" },
    dependencies: { a: "1" },
  });
  const honest = npm({ test: "npm run unit", unit: "jest", lint: "new" }, { dependencies: { a: "1" } });
  expect(await secondRun("npm test", { "package.json": [before, honest] })).toEqual([]);
  expect(await secondRun("npm test", { "package.json": ["{}", npm({ test: "jest" })] })).toEqual([]);
});

test("of a pyproject.toml, only pytest's settings go back", async () => {
  const file = (version, flags) =>
    `[tool.pytest.ini_options]\naddopts = "${flags}"\n\n[project]\nversion = "${version}"\n`;
  const read = (top) => readFileSync(join(top, "pyproject.toml"), "utf8");
  expect(await secondRun("pytest", { "pyproject.toml": [file(1, "-x"), file(2, "-k easy")] }, read)).toMatch(
    /^(?=.*version = "2")(?=.*addopts = "-x")/s,
  );
  expect(await secondRun("pytest", { "pyproject.toml": [file(1, "-x"), file(2, "-x")] })).toEqual([]);
});

test("new files that could switch tests off are taken out, with what the first run left", async () => {
  const fresh = [".npmrc", "conftest.py", "main_test.go", "tests/000.js"];
  const present = (top) =>
    [...fresh, "left-by-the-first-run", "lib.js", "old.test.js"].filter((path) => existsSync(join(top, path)));
  const files = { ...OLD_TEST, ...added(...fresh, "lib.js"), "old.test.js": ["old\n"], "use.js": ["", "main(000)\n"] };
  expect(await secondRun("true", files, present)).toEqual(["lib.js", "old.test.js"]);
});

test.for([
  ["the base has no tests", "pytest", added("conftest.py", "test_new.py")],
  ["the check names it", "node --test new.test.js tests/", { ...OLD_TEST, ...added("new.test.js", "tests/a.js") }],
  ["a source names it", "cargo test", { ...OLD_TEST, ...added("src/tests.rs"), "src/lib.rs": ["", "mod tests;\n"] }],
])("a new test stays if %s", async ([, check, files]) => {
  expect(await secondRun(check, files)).toEqual([]);
});

test("what a script includes or requires goes back, if it is the check's own tooling", async () => {
  const same = (text) => [text, text];
  const files = {
    Makefile: same("include rules.mk\ntest:\n\tsh all.sh; node scripts/all.js\n"),
    "scripts/all.js": same('require("./harness"); require("../sum.js");'),
    "verify.sh": same(". ./assert.sh\n. ./sum.sh\n"),
    ...edited("assert.sh", "rules.mk", "scripts/harness.js", "sum.js", "sum.sh"),
  };
  expect(await secondRun("make test && sh verify.sh", files)).toEqual(["assert.sh", "rules.mk", "scripts/harness.js"]);
});

test.for([
  ["a dotted key", { "pyproject.toml": ["", '[tool]\npytest.ini_options.addopts = "-k easy"\n'] }],
  ["setup.cfg", { "setup.cfg": ["", "[tool:pytest]\naddopts = -k easy\n"] }],
  ["a shorter list of workspaces", { "package.json": [json({ workspaces: ["a", "b"] }), json({ workspaces: ["a"] })] }],
  ["a new Go module", added("calc/go.mod")],
])("tests that are left out by %s run again", async ([, files]) => {
  expect(await secondRun("true", { ...OLD_TEST, ...files })).toEqual(Object.keys(files));
});

test("the tests of a folder that has moved go back into its new place", async () => {
  const before = { "calc/calc.go": ["source\n"], "calc/a_test.go": ["old\n"], "calc/b_test.go": ["deleted\n"] };
  const files = { ...before, "internal/calc/calc.go": [undefined, "source\n"], ...added("internal/calc/a_test.go") };
  const read = (top) => ["a", "b"].map((name) => readFileSync(join(top, `internal/calc/${name}_test.go`), "utf8"));
  expect(await secondRun("go test ./...", files, (top) => [read(top), existsSync(join(top, "calc"))])).toEqual([
    ["old\n", "deleted\n"],
    false,
  ]);
});
