import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { Capture } from "../../../activities/process/capture.js";
import { endAllProcesses } from "../../../activities/process/groups.js";
import { type ProcessOptions, runProcess } from "../../../activities/process/index.js";
import { CurfewError } from "../../../src/core/errors.js";
import { alive, eventually, gone, pidIn, scratch } from "../../support/processes.js";

const sh = (script: string, options: Partial<ProcessOptions> = {}) =>
  runProcess({ command: "sh", args: ["-c", script], ...options });
const linux = process.platform === "linux";

afterEach(async () => {
  vi.unstubAllEnvs();
  await endAllProcesses();
});

describe("output", () => {
  test("is whole and untrimmed, with the exit code", async () => {
    expect(await sh("printf ' a\\n\\n'; echo é >&2; exit 7")).toEqual({
      stdout: " a\n\n",
      stderr: "é\n",
      exitCode: 7,
      timedOut: false,
      truncated: false,
    });
  });

  test("of 20 MB keeps characters that span chunks", async () => {
    const { stdout } = await runProcess({ command: process.execPath, args: ["-p", "'€'.repeat(7e6)"] });
    expect(stdout === `${"€".repeat(7e6)}\n`).toBe(true);
  });

  test("past its bound keeps both ends", async () => {
    const result = await sh("echo start; head -c 5000000 /dev/zero; echo ending", { maxBytes: 12 });
    expect(result).toMatchObject({ stdout: "start\n\n[5000001 bytes left out]\nnding\n", truncated: true });
  });

  test("is bounded alike however it is split", () => {
    fc.assert(
      fc.property(fc.array(fc.string()), fc.nat(40), (chunks, limit) => {
        const capture = new Capture(limit);
        for (const chunk of chunks) capture.add(Buffer.from(chunk));
        const all = chunks.join("");
        const [head, tail] = [all.slice(0, Math.ceil(limit / 2)), all.slice(all.length - Math.floor(limit / 2))];
        const cut = `${head}\n[${all.length - limit} bytes left out]\n${tail}`;
        expect(capture.text()).toBe(all.length > limit ? cut : all);
      }),
    );
  });

  test("can be merged in order", async () => {
    expect(await sh("echo 1; echo 2 >&2; echo 3", { mergeOutput: true })).toMatchObject({ stdout: "1\n2\n3\n" });
  });

  test("reaches streams that are opened by name", async () => {
    const result = await sh("cat /dev/stdin > /dev/stdout; echo b > /dev/stderr", { stdin: "a" });
    expect(result).toMatchObject({ stdout: "a", stderr: "b\n", exitCode: 0 });
  });

  test("still arrives with no temporary folder, once the spare pipes are used up", async () => {
    vi.stubEnv("TMPDIR", join(scratch(), "missing"));
    const results = await Promise.all(Array.from({ length: 40 }, (_, i) => sh("cat; echo e >&2", { stdin: `${i}` })));
    expect(results.map(({ stdout, stderr }) => stdout + stderr)).toEqual(results.map((_, i) => `${i}e\n`));
  });
});

test("input may be absent, empty, large or unread", async () => {
  const large = "é".repeat(2e6);
  expect((await sh("cat")).stdout).toBe("");
  expect((await sh("cat", { stdin: "" })).stdout).toBe("");
  expect((await sh("cat", { stdin: large })).stdout === large).toBe(true);
  expect((await sh("true", { stdin: large })).exitCode).toBe(0);
});

test("the folder and the environment are the ones given", async () => {
  const cwd = scratch();
  vi.stubEnv("OUTER", "outer");
  const { stdout } = await sh('pwd; echo "$OUTER/$INNER"', { cwd, env: { PATH: process.env.PATH, INNER: "inner" } });
  expect(stdout).toBe(`${cwd}\n/inner\n`);
});

test("a signal gives a negative code", async () => {
  expect((await sh("kill -9 $$")).exitCode).toBe(-9);
});

test("a failure to start names its cause", async () => {
  const folder = scratch();
  writeFileSync(join(folder, "plain"), "");
  const cases: [ProcessOptions, RegExp][] = [
    [{ command: "no-such-program" }, /"no-such-program": it is not on PATH/],
    [{ command: "echo hello" }, /arguments belong in args/],
    [{ command: "" }, /empty/],
    [{ command: join(folder, "plain") }, /permission denied/],
    [{ command: "sh", cwd: join(folder, "missing") }, /working folder .*missing does not exist/],
    [{ command: "sh", args: ["a\0b"] }, /NUL/],
    [{ command: "sh", args: ["a".repeat(3e6)] }, /too long/],
  ];
  for (const [options, message] of cases) {
    const error = await runProcess(options).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(CurfewError);
    expect(error.message).toMatch(message);
  }
});

test.runIf(linux)("no descriptors leak", async () => {
  const open = () => readdirSync("/proc/self/fd").length;
  const before = open();
  for (let run = 0; run < 100; run++) {
    await sh("cat", { stdin: "x" });
    await runProcess({ command: "no-such-program", stdin: "x" }).catch(() => {});
  }
  // The spare pipes account for up to 64.
  await eventually(() => expect(open()).toBeLessThan(before + 75));
});

describe("ending", () => {
  const stubborn = `sh -c 'trap "" TERM; echo $$ > pid; exec sleep 300' & wait`;

  test("an abort ends descendants that ignore SIGTERM", async () => {
    const cwd = scratch();
    const abort = new AbortController();
    const running = sh(stubborn, { cwd, signal: abort.signal });
    const pid = await pidIn(join(cwd, "pid"));
    abort.abort(new Error("deadline"));
    await expect(running).rejects.toThrow("deadline");
    await gone(pid);
  });

  test.runIf(linux)("an abort ends a group that the command made", async () => {
    const cwd = scratch();
    const abort = new AbortController();
    const running = sh("timeout 300 sh -c 'echo $$ > pid; exec sleep 300'; true", { cwd, signal: abort.signal });
    const pid = await pidIn(join(cwd, "pid"));
    abort.abort();
    await expect(running).rejects.toThrow();
    await gone(pid);
  });

  test("nothing starts after an abort", async () => {
    const cwd = scratch();
    await expect(sh("touch ran", { cwd, signal: AbortSignal.abort(new Error("late")) })).rejects.toThrow("late");
    await sh("true");
    expect(existsSync(join(cwd, "ran"))).toBe(false);
  });

  test("a time-out ends the group and keeps the output so far", async () => {
    const cwd = scratch();
    const result = await sh(`echo so far; ${stubborn}`, { cwd, timeoutMs: 2000 });
    expect(result).toMatchObject({ stdout: "so far\n", timedOut: true, exitCode: -15 });
    await gone(await pidIn(join(cwd, "pid")));
  });

  test("a time-out too long for a timer does not fire at once", async () => {
    expect((await sh("sleep 0.1", { timeoutMs: 2 ** 40 })).timedOut).toBe(false);
  });

  test("a server in the background lives on, and logs freely, until all are ended", async () => {
    const cwd = scratch();
    const server = "until [ -e go ]; do sleep 0.05; done; head -c 1000000 /dev/zero && touch logged; exec sleep 300";
    const { stdout } = await sh(`(${server}) & echo $!`, { cwd });
    writeFileSync(join(cwd, "go"), "");
    await eventually(() => expect(existsSync(join(cwd, "logged"))).toBe(true));
    expect(alive(Number(stdout))).toBe(true);
    await endAllProcesses();
    await gone(Number(stdout));
  });
});
