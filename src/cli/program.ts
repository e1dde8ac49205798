// Every command, with its flags and its help. A command's own module is loaded only when it runs.
import { createRequire } from "node:module";
import { Argument, Command, Option } from "commander";
import { CurfewError } from "../core/errors.js";
import { AGENT_VARIABLE } from "../core/ids.js";
import { CODING_AGENTS } from "../settings/served.js";
import { safe } from "../system/safe.js";
import * as read from "./flags.js";
import { say } from "./terminal.js";

/** A command takes its arguments and then its flags. It may give an exit code, which is otherwise 0. */
type Commands<Name extends string> = Record<Name, (...args: never[]) => unknown>;

/** The action that loads a command's module, and runs the command. */
function lazy<Name extends string>(load: () => Promise<Commands<Name>>, name: Name) {
  return async (...args: unknown[]): Promise<void> => {
    process.exitCode = await Reflect.apply((await load())[name], undefined, args);
  };
}

/** The action of a command that takes a connection first. The server starts while the SDK and the module load. */
function linked<Name extends string>(load: () => Promise<Commands<Name>>, name: Name) {
  return async function (this: Command, ...args: unknown[]): Promise<void> {
    const { connectBy } = await import("./connect.js");
    const link = await connectBy(this.opts(), say);
    await lazy(load, name)(link, ...args).finally(link.close);
  };
}

/** Flags of Conductor's dashboard, and what takes their place. */
const DASHBOARD = {
  "--web": "Each run prints its link in Temporal's Web UI.",
  "--web-port [port]": "Each run prints its link in Temporal's Web UI.",
  "--web-bg": "Use --detach. Each run prints its link in Temporal's Web UI.",
};

const CHOSEN = ["only", "accept"];
const OF_ITEMS = [...CHOSEN, "fresh", "message", "failed", "dryRun"];
const OF_ONE_RUN = ["input", "limit", "provider", "model", "builtinTools", "skipGates", "taskQueue", "logFile"];

const ACTING = ["resume", "steer", "answer", "limit", "cancel", "delete"];

function command(parent: Command, usage: string, summary: string, ...examples: string[]): Command {
  const lines = examples.map((example) => `  $ curfew ${example}`).join("\n");
  return parent
    .command(usage)
    .description(summary)
    .addHelpText("after", `\nExample${examples.length > 1 ? "s" : ""}:\n${lines}`);
}

function verbosity(command: Command, hidden = false): Command {
  const quiet = new Option("-q, --quiet", "show no progress, only warnings, questions and the summary");
  const silent = new Option("-s, --silent", "show only warnings, questions and failures");
  return command.addOption(quiet.hideHelp(hidden)).addOption(silent.hideHelp(hidden));
}

function connecting(command: Command): Command {
  return command
    .option("--address <host:port>", "the Temporal server (default: TEMPORAL_ADDRESS, or the embedded one)", read.name)
    .option("--namespace <name>", "its namespace (default: TEMPORAL_NAMESPACE, or default)", read.name)
    .option(
      "--codec <file|url>",
      "a module that exports payloadCodecs, or a codec server (default: CURFEW_CODEC)",
      read.name,
    );
}

function loading(command: Command): Command {
  return command
    .option("-p, --provider <name>", "replace every provider that the file names", read.provider)
    .option("--model <name>", "replace every model that the file names", read.name)
    .option("--builtin-tools <groups>", "offer any of read,write,shell,delegate", read.builtinGroups);
}

function launching(command: Command): Command {
  command
    .option("-i, --input <name=value>", "an input; repeatable", read.pairs)
    .option("--input-file <name=path>", "an input from a file: CSV, TSV, JSON, YAML or lines; repeatable", (text) => {
      command.setOptionValue("input", [...(command.getOptionValue("input") ?? []), read.filePair(text)]);
    })
    .option("--limit <key=value>", "a limit, which wins over the file's; repeatable", read.limits("run"));
  loading(command)
    .option("--skip-gates", "take each gate's first option, and skip questions; it approves no tool call")
    .addOption(
      new Option("--strict", "exit with 1 if any item or step failed, though the run completed").conflicts("detach"),
    )
    .option("--task-queue <name>", "leave the work to the workers of this queue", read.name)
    .option("--detach", "go on in the background, and print the id")
    .option("--no-interactive", "write plain lines, and offer no more iterations at the limit; gates still ask")
    .option("--json", "write JSON events to standard error")
    .option("-l, --log-file <path>", "append every event and message as JSON; auto picks the path", read.name);
  for (const [flags, advice] of Object.entries(DASHBOARD)) {
    const option = new Option(flags).hideHelp();
    const refuse = () => command.error(`error: curfew has no dashboard of its own, so no ${option.long}. ${advice}`);
    command.addOption(option).on(`option:${option.name()}`, refuse);
  }
  return connecting(verbosity(command));
}

/** Refuses a command that has both its argument and the flag that stands in for that, or neither. */
function requireEither(command: Command, choice: string, flag: unknown): void {
  if (command.args.length > 0 === (flag !== undefined)) command.error(`error: give either ${choice}.`);
}

function addRunning(program: Command): void {
  program.commandsGroup("Run:");
  const examples = [
    "run flow.yaml -i topic=tides",
    "run flow.yaml --id nightly --limit max_run_usd=5 --detach",
    'run --prompt "Sum up README.md" --builtin-tools read',
  ];
  const run = command(program, "run [file]", "run a workflow file, and print its result", ...examples);
  run.option("--id <id>", "name the run; the same id and inputs again carry it on, or print its result", read.id);
  run.option("--prompt <text>", "run one agent on this text, with no file", read.name);
  launching(run)
    .option("-m, --metadata <key=value>", "a note to keep with the run's input; repeatable", read.pairs)
    .option("--instructions <path>", "put this file's text ahead of every prompt; repeatable", read.texts)
    .option("--workspace-instructions", "the same for AGENTS.md, CLAUDE.md and .github/copilot-instructions.md")
    .option("--dry-run", "print the plan, the number of items and the first prompt, and run nothing")
    .option("--sample <count>", "run this many items, and say what all would cost; resume runs the rest", read.whole(1))
    .option("--reuse <id>", "take that run's results for items that have not changed; last is this file's", read.name)
    .hook("preAction", (self) => requireEither(self, "a file or --prompt", self.opts().prompt))
    .action(lazy(() => import("./commands/run.js"), "run"));

  const resume = lazy(() => import("./commands/resume.js"), "resume");
  const resumeAll = lazy(() => import("./commands/resume-all.js"), "resumeAll");
  const again = [
    "resume nightly --limit max_session_seconds=7200",
    'resume nightly --only T-7 --message "Use the mirror"',
    "resume --all",
  ];
  const all = new Option("--all", "carry on every open run of this machine that has no worker");
  launching(command(program, "resume [id] [file]", "carry on a failed run, reusing its finished work", ...again))
    .addOption(all.conflicts([...OF_ONE_RUN, ...OF_ITEMS]))
    .addOption(new Option("--if-open", "start no new attempt").hideHelp())
    .addOption(new Option("--failed", "run only what is not done, though the file has changed").conflicts(CHOSEN))
    .option("--dry-run", "print how many items would run, and why, and run nothing")
    .option("--only <key>", "try only this item again, even if it finished; repeatable", read.texts)
    .option("--accept <key>", "take this item, which needs review, as done; repeatable", read.texts)
    .option("--message <text>", "tell the agents that are tried again this first", read.name)
    .option("--fresh", "start stopped agents again, without their conversations")
    .hook("preAction", (self) => requireEither(self, "a run's id or --all", self.opts().all))
    .action((id, file, flags) => (flags.all ? resumeAll(flags) : resume(id, file, flags)));

  const serve = "worker nightly.yaml --task-queue team";
  connecting(loading(command(program, "worker [files...]", "serve workflow files on a task queue", serve)))
    .option("--task-queue <name>", "the queue to serve (default: curfew)", read.name)
    .option("--ceiling <key=value>", "the most of a limit that any client may have; repeatable", read.ceilings)
    .option("--deployment <name.build>", "join a Temporal Worker Deployment as this build", read.deployment)
    .option("--metrics <ip:port>", "answer Prometheus at this address, such as 127.0.0.1:9464")
    .option("--health-port <port>", "answer GET /healthz on this loopback port", read.whole(1, 65535))
    .action(lazy(() => import("./commands/worker.js"), "worker"));
}

function addFiles(program: Command): void {
  program.commandsGroup("Files:");
  command(program, "init", "write a small workflow file to start from", "init", "init nightly.yaml")
    .argument("[file]", "where to write it", read.name, "flow.yaml")
    .action(lazy(() => import("./commands/init.js"), "init"));
  loading(command(program, "validate <file>", "check a workflow file, and run nothing", "validate flow.yaml"))
    .option("--json", "print the findings as JSON")
    .action(lazy(() => import("./commands/validate.js"), "validate"));
  command(program, "audit <files...>", "replay the guards over transcripts", "audit runs.jsonl --limit max_repeats=5")
    .option("--limit <key=value>", "a limit to try; repeatable", read.limits("session"))
    .option("--json", "print a line of JSON for each transcript")
    .action(lazy(() => import("./commands/audit.js"), "audit"));
}

function addOperating(program: Command): void {
  const add = (usage: string, summary: string, example: string) =>
    connecting(command(program, usage, summary, example)).option("--json", "print JSON");
  const inspecting = () => import("./commands/inspect.js");
  const acting = () => import("./commands/act.js");
  program.commandsGroup("Watch and steer:");
  add("list", "list runs, the newest first", "list --open")
    .option("--open", "only those that are open")
    .option("--all", "their steps and items too")
    .option("--max <count>", "at most this many", read.whole(1))
    .action(linked(inspecting, "list"));
  add("status <id>", "show what a run or a session is doing, or how it ended", "status nightly").action(
    linked(inspecting, "status"),
  );
  connecting(command(program, "watch <id>", "show a run live, and do none of its work", "watch nightly"))
    .option("--json", "write JSON events to standard error")
    .option("--no-interactive", "write plain lines")
    .action(lazy(() => import("./commands/watch.js"), "watch"));
  add("report <id>", "show how each item of a run ended, and what it cost", "report nightly --html night.html")
    .addOption(new Option("--csv", "print a table of every item, with its answer").conflicts("json"))
    .option("--html <file>", "also write a page, with conversations and diffs", read.name)
    .action(linked(() => import("./commands/report.js"), "report"));
  add("transcript <id>", "print the conversations of a run or a session", "transcript nightly/T-7").action(
    linked(inspecting, "transcript"),
  );
  add("steer <id> <text>", "send a message to live agents", 'steer nightly "Skip the flaky test"').action(
    linked(acting, "steer"),
  );
  add("answer <id> <value>", "answer a gate, a question or an approval", "answer nightly approve")
    .option("--question <id>", "which one, if several are open", read.name)
    .option("--by <name>", "who gives it, for the record", read.name)
    .action(linked(acting, "answer"));
  const longer = "limit nightly max_session_seconds=7200";
  add("limit <id>", "change the limits of live agents, or a run's max_run_usd", longer)
    .argument("<key=value...>", "the new limits", read.limits("run"))
    .action(linked(acting, "limit"));
  add("cancel <id>", "cancel a run, or one step or item of it", "cancel nightly/T-7").action(linked(acting, "cancel"));
  add("delete [ids...]", "delete runs that have ended, and their logs", "delete --older-than-days 30")
    .option("--older-than-days <days>", "all that ended this long ago", read.whole(0))
    .hook("preAction", (self) => requireEither(self, "ids or --older-than-days", self.opts().olderThanDays))
    .action(linked(() => import("./commands/delete.js"), "deleteRuns"));
}

function addMore(program: Command): void {
  program.commandsGroup("More:");
  command(program, "server", "manage the embedded Temporal server", "server start", "server prune --older-than-days 90")
    .addArgument(new Argument("<action>", "what to do").choices(["start", "stop", "status", "prune"]))
    .option("--json", "print only the JSON")
    .option("--older-than-days <days>", "for prune: keep payloads that are younger", read.whole(0))
    .option("--address <host:port>", "for prune: another server than the embedded one", read.name)
    .option("--namespace <name>", "for prune: its namespace", read.name)
    .action(lazy(() => import("./commands/server.js"), "server"));
  const examples = ["hook install claude-code", "hook install codex --limit max_repeats=5", "hook uninstall codex"];
  command(program, "hook", "guard an agent that you run yourself in this folder", ...examples)
    .addArgument(new Argument("<action>", "what to do").choices(["install", "uninstall"]))
    .addArgument(new Argument("<agent>", "whose hooks").choices(CODING_AGENTS))
    .option("--limit <key=value>", "for install: a limit on repeats or denials; repeatable", read.limits("session"))
    .action((action, agent, { limit }, self: Command) => {
      if (limit && action !== "install") self.error("error: --limit goes with install.");
      return lazy(() => import("./commands/hook.js"), action as "install" | "uninstall")(agent, limit ?? {});
    });
}

/** Runs the command that `args` name, and gives its exit code. Bad usage, and help, throw a `CommanderError`. */
export async function runProgram(args: string[]): Promise<number> {
  const program = new Command("curfew")
    .description("Runs LLM agents unattended: a stuck agent stops in seconds, and a crash loses nothing.")
    .version(createRequire(import.meta.url)("curfew/package.json").version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(safe(text)) })
    .showHelpAfterError("Add --help to see the usage.")
    .addHelpText("after", "\nExample:\n  $ curfew init && curfew run flow.yaml");
  for (const add of [addRunning, addFiles, addOperating, addMore]) add(program);
  verbosity(program).helpCommand("help [command]", "show a command's flags and examples");
  for (const each of program.commands) if (!each.options.some(({ long }) => long === "--quiet")) verbosity(each, true);
  program.hook("preAction", (_, chosen) => {
    const { quiet, silent } = chosen.optsWithGlobals();
    if (quiet && silent) chosen.error("error: --quiet and --silent exclude each other.");
    const acts =
      ACTING.includes(chosen.name()) ||
      (chosen.name() === "server" && ["stop", "prune"].includes(chosen.args[0] ?? ""));
    if (acts && process.env[AGENT_VARIABLE])
      throw new CurfewError(`An agent's tool started "curfew ${chosen.name()}", which only a person may use on a run.`);
    chosen.setOptionValue("quiet", quiet).setOptionValue("silent", silent);
  });
  await program.parseAsync(args, { from: "user" });
  return Number(process.exitCode ?? 0);
}
