// A coding agent's process, and all that it starts.
import { readdirSync, readFileSync, realpathSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { ndJsonStream, type Stream } from "@agentclientprotocol/sdk";
import { attempt } from "../../src/core/errors.js";
import { AGENT_VARIABLE } from "../../src/core/ids.js";
import type { Owner } from "../../src/tools/types.js";
import { commandEnvironment, type EnvironmentRules } from "../process/environment.js";
import { type ProcessGroup, signal, startGroup } from "../process/groups.js";
import type { Refusals } from "../process/proxy.js";
import { inSandbox, type Workplace } from "../process/shell.js";
import { type Agent, programOf, widened } from "./launch.js";

export class AgentProcess {
  readonly stream: Stream;
  /** The end of the agent's standard error. */
  stderr = "";
  private paused = false;
  private ending?: Promise<void>;

  private constructor(
    private readonly group: ProcessGroup,
    private readonly mark: string,
    readonly refusals?: Refusals,
  ) {
    const { stdin, stdout, stderr } = group.leader;
    stdin?.on("error", () => {});
    stderr?.setEncoding("utf8").on("data", (text) => {
      this.stderr = (this.stderr + text).slice(-600);
    });
    // What the agent has started may hold its output open.
    group.leader.once("exit", () => setTimeout(() => stdout?.destroy(), 200));
    this.stream = ndJsonStream(
      Writable.toWeb(stdin as Writable),
      Readable.toWeb(stdout as Readable) as ReadableStream<Uint8Array>,
    );
  }

  /** `mark` tells this conversation's processes from all others. Any that an earlier worker left are ended first. */
  static async start(
    agent: Agent,
    terms: Workplace & EnvironmentRules & { needed: string[] },
    owner: Owner,
    mark: string,
  ) {
    const { folder, fence } = terms;
    endMarked(mark);
    const program = programOf(agent);
    const env = { ...commandEnvironment(terms), ...agent.env, [AGENT_VARIABLE]: mark };
    const { refusals, ...command } = fence
      ? await inSandbox([realpathSync(program), ...agent.args], env, folder, widened(fence, agent, terms.needed), owner)
      : { command: program, args: agent.args, env, refusals: undefined };
    return new AgentProcess(await startGroup({ ...command, cwd: folder }, "pipe"), mark, refusals);
  }

  /** The protocol cannot make an agent wait, and a quick one would be many calls ahead of the guards. */
  setPaused(paused: boolean): void {
    const { pid, exitCode, signalCode } = this.group.leader;
    if (pid && paused !== this.paused && exitCode === null && signalCode === null)
      signal(pid, paused ? "SIGSTOP" : "SIGCONT");
    this.paused = paused;
  }

  /** Whether the process is there that the agent knows by `pid`, which within a sandbox is not the host's. */
  hasStarted(pid: number): boolean {
    if (process.platform !== "linux") return attempt(() => process.kill(pid, 0)) ?? false;
    return marked(this.mark).some((each) => new RegExp(`^NSpid:.*\\s${pid}$`, "m").test(procFile(each, "status")));
  }

  end(): Promise<void> {
    this.ending ??= this.group.end().then(() => endMarked(this.mark));
    this.setPaused(false);
    return this.ending;
  }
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
