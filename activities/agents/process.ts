// A coding agent's process, and all that it starts.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { readdirSync, readFileSync, realpathSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { ndJsonStream } from "@agentclientprotocol/sdk";
import { lazily } from "../../src/core/cached.js";
import { attempt } from "../../src/core/errors.js";
import { AGENT_VARIABLE } from "../../src/core/ids.js";
import type { Owner } from "../../src/tools/types.js";
import { commandEnvironment, type EnvironmentRules } from "../process/environment.js";
import { signal, startGroup } from "../process/groups.js";
import { inSandbox, type Workplace } from "../process/shell.js";
import { type Agent, programOf, widened } from "./launch.js";

export type AgentProcess = Awaited<ReturnType<typeof startProcess>>;
type Terms = Workplace & EnvironmentRules & { needed: string[] };

/** `mark` tells this conversation's processes from all others. Any that an earlier worker left are ended first. */
export async function startProcess(agent: Agent, terms: Terms, owner: Owner, mark: string) {
  const { folder, fence } = terms;
  endMarked(mark);
  const program = programOf(agent);
  const env = { ...commandEnvironment(terms), ...agent.env, [AGENT_VARIABLE]: mark };
  const { refusals, ...command } = fence
    ? await inSandbox([realpathSync(program), ...agent.args], env, folder, widened(fence, agent, terms.needed), owner)
    : { command: program, args: agent.args, env, refusals: undefined };
  const group = await startGroup({ ...command, cwd: folder }, "pipe");
  const { stdin, stdout, stderr } = group.leader as ChildProcessWithoutNullStreams;
  stdin.on("error", () => {});
  stderr.setEncoding("utf8").on("data", (text) => {
    started.stderr = (started.stderr + text).slice(-600);
  });
  // What the agent has started may hold its output open.
  group.leader.once("exit", () => setTimeout(() => stdout.destroy(), 200));
  const ending = lazily(() => group.end().then(() => endMarked(mark)));
  let isPaused = false;
  const started = {
    refusals,
    stream: ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout) as ReadableStream<Uint8Array>),
    /** The end of the agent's standard error. */
    stderr: "",

    /** The protocol cannot make an agent wait, and a quick one would be many calls ahead of the guards. */
    setPaused(paused: boolean): void {
      const { pid, exitCode, signalCode } = group.leader;
      if (pid && paused !== isPaused && exitCode === null && signalCode === null)
        signal(pid, paused ? "SIGSTOP" : "SIGCONT");
      isPaused = paused;
    },

    /** Whether the process is there that the agent knows by `pid`, which within a sandbox is not the host's. */
    hasStarted(pid: number): boolean {
      if (process.platform !== "linux") return attempt(() => process.kill(pid, 0)) ?? false;
      return marked(mark).some((each) => new RegExp(`^NSpid:.*\\s${pid}$`, "m").test(procFile(each, "status")));
    },

    end(): Promise<void> {
      const ended = ending();
      started.setPaused(false);
      return ended;
    },
  };
  return started;
}

const procFile = (pid: string, name: string) => attempt(() => readFileSync(`/proc/${pid}/${name}`, "latin1")) ?? "";

/** A command runs in a session of its own, out of its agent's group, but its environment tells whose it is. */
function marked(mark: string): string[] {
  const pids = attempt(() => readdirSync("/proc"))?.filter((name) => /^\d+$/.test(name)) ?? [];
  return pids.filter((pid) => procFile(pid, "environ").includes(`${AGENT_VARIABLE}=${mark}\0`));
}

function endMarked(mark: string): void {
  for (const pid of marked(mark)) attempt(() => process.kill(Number(pid), "SIGKILL"));
}
