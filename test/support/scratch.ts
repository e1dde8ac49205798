// Small things that most tests on Temporal need. All that they make is cleaned up when the test ends.
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

const MCP_SERVER = fileURLToPath(new URL("mcp-server.mjs", import.meta.url));

export const uniqueId = (stem = "test") => `${stem}-${randomUUID().slice(0, 8)}`;

/** Resolves with the first truthy value of `probe`, or fails naming `what`. */
export async function until<T>(what: string, probe: () => T | Promise<T>, seconds = 60) {
  for (const end = Date.now() + seconds * 1000; Date.now() < end; await sleep(25)) {
    const value = await probe();
    if (value) return value as NonNullable<T>;
  }
  throw new Error(`Waited ${seconds} s for ${what}.`);
}

/** A promise of `value` that is kept when the test opens it. */
export function latch<Value = void>(value?: Value) {
  let open = (): void => undefined;
  const opened = new Promise<Value>((resolve) => {
    open = () => resolve(value as Value);
  });
  return { open, opened };
}

/** The settings of the test MCP server, which writes its calls to `log`. */
export const mcpServer = (log?: string) => ({ command: process.execPath, args: [MCP_SERVER, ...(log ? [log] : [])] });

export const scratchFolder = () => realpathSync(mkdtempSync(join(tmpdir(), "curfew-test-")));
export const removeFolder = (dir: string) => rmSync(dir, { recursive: true, force: true, maxRetries: 5 });

/** A folder for one test, with the test MCP server's settings and its log of calls. A given `dir` is not removed. */
export function workspace(given?: string) {
  const dir = given ?? scratchFolder();
  if (!given) onTestFinished(() => removeFolder(dir));
  const lines = (name: string) =>
    existsSync(join(dir, name)) ? readFileSync(join(dir, name), "utf8").split("\n").filter(Boolean) : [];
  return {
    dir,
    lines,
    mcpServer: mcpServer(join(dir, "tool-calls.jsonl")),
    toolCalls: () =>
      lines("tool-calls.jsonl")
        .map((line) => JSON.parse(line))
        .filter((entry) => entry.tool),
    /** Writes text, or an object as JSON, which is valid YAML. Gives the path. */
    write(name: string, content: string | object) {
      const path = join(dir, name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content, null, 2));
      return path;
    },
  };
}
