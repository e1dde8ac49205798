import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { endAllProcesses } from "../../../activities/process/groups.js";
import { builtinTools } from "../../../activities/tools/builtin/index.js";
import { gone, pidIn, scratch } from "../../support/processes.js";
import { caller } from "../../support/tools.js";

function setUp(secrets: string[] = [], folder = scratch()) {
  const call = caller(builtinTools(["shell"], { folder, secrets }));
  return { folder, call, shell: (command: string, signal?: AbortSignal) => call("shell", { command }, signal) };
}

afterEach(async () => {
  vi.unstubAllEnvs();
  await endAllProcesses();
});

test("it runs in the folder, with no input, and merges its output", async () => {
  const { shell, folder } = setUp();
  expect(await shell("cat; echo a >&2; pwd")).toEqual({ text: `a\n${folder}\n` });
  expect(await shell("true")).toEqual({ text: "[no output]" });
});

test("a failure ends in its exit code, on a line of its own, and leaves the denial to the guards", async () => {
  const { shell } = setUp();
  expect(await shell("printf 'cat: f: Permission denied' >&2; exit 1")).toEqual({
    text: "cat: f: Permission denied\n[exit code 1]",
    error: true,
  });
  expect(await shell("kill -9 $$")).toEqual({ text: "[exit code 137]", error: true });
});

test("it gets no keys", async () => {
  const dropped = {
    OPENAI_API_KEY: "sk-from-the-environment",
    ANTHROPIC_AUTH_TOKEN: "a",
    GEMINI_API_KEY: "b",
    TEMPORAL_API_KEY: "c",
    AWS_SECRET_ACCESS_KEY: "d",
    AZURE_CLIENT_SECRET: "z",
    COPY: "Bearer sk-from-the-environment",
    HELD: "postgres://u:from-the-file@db",
    SHORT_PASSWORD: "e",
  };
  for (const [name, value] of Object.entries({ ...dropped, KEPT: "abcde" })) vi.stubEnv(name, value);
  const names = [...Object.keys(dropped), "KEPT"];
  const { text } = await setUp(["from-the-file", "e", ""]).shell(`echo ${names.map((name) => `$${name}`).join(" ")}`);
  expect(text).toBe("abcde\n");
});

test("a server in the background is there for the next call", async () => {
  const { shell } = setUp();
  const pid = Number((await shell("sleep 300 & echo $!")).text);
  expect(await shell(`kill -0 ${pid} && echo up`)).toEqual({ text: "up\n" });
});

test("an abort or its own time-out ends it", async () => {
  const { shell, call, folder } = setUp();
  const abort = new AbortController();
  const running = shell("sleep 300 & echo $! > pid; wait", abort.signal);
  const pid = await pidIn(join(folder, "pid"));
  abort.abort(new Error("deadline"));
  await expect(running).rejects.toThrow("deadline");
  await gone(pid);
  const result = await call("shell", { command: "sleep 300", timeout_seconds: 0.1 });
  expect(result).toEqual({ text: "[timed out after 0.1 s]", error: true });
});

test("a flood of output is bounded", async () => {
  const { text, partial } = await setUp().shell("yes | head -c 50000000; echo end");
  expect(text.length).toBeLessThan(16.8e6);
  expect(partial).toBe(true);
  expect(text.endsWith("y\nend\n")).toBe(true);
});

test("a missing folder is an error for the model", async () => {
  const result = await setUp([], join(scratch(), "missing")).shell("true");
  expect(result).toMatchObject({ error: true, text: expect.stringContaining("does not exist") });
});
