// Runs the built command on a real pseudo-terminal, which Python's standard library provides.
import { spawn } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import { onTestFinished } from "vitest";
import { BIN } from "./command.js";
import { until } from "./scratch.js";

const RELAY = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

interface Place {
  dir: string;
  env: Record<string, string | undefined>;
}

export function inTerminal({ dir, env }: Place, args: string[], { columns = 100, rows = 30, colour = false } = {}) {
  const sized = `stty cols ${columns} rows ${rows} && exec "$@"`;
  const child = spawn("python3", ["-c", RELAY, "sh", "-c", sized, "sh", process.execPath, BIN, ...args], {
    cwd: dir,
    env: { ...env, TERM: "xterm-256color", NO_COLOR: colour ? undefined : "1" },
  });
  // The command is hung up on when its terminal goes.
  onTestFinished(() => void child.kill("SIGKILL"));
  let raw = "";
  let seen = 0;
  child.stdout.setEncoding("utf8").on("data", (text) => {
    raw += text;
  });
  const text = () => stripVTControlCharacters(raw).replaceAll("\r", "");
  return {
    text,
    raw: () => raw,
    done: new Promise<number | null>((resolve) => child.on("close", resolve)),
    type: (keys: string) => void child.stdin.write(keys),
    /** Waits for `pattern` in what has been written since the last match. */
    async shows(pattern: RegExp) {
      const match = await until(`the terminal to show ${pattern}`, () => pattern.exec(text().slice(seen))).catch(
        (error) => Promise.reject(new Error(`${error.message} It shows:\n${text().slice(-2000)}`)),
      );
      seen += match.index + match[0].length;
    },
  };
}
