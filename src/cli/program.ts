// Every command, with its help. A command's own module is loaded only when it runs.
import { createRequire } from "node:module";
import { Argument, Command, type CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import { CurfewError } from "../core/errors.js";
import { AGENT_VARIABLE } from "../core/ids.js";
import { CODING_AGENTS } from "../settings/served.js";
import { safe } from "../system/safe.js";
import * as read from "./flags.js";
import { connecting, loading, resuming, running, serving, verbosity } from "./flags.js";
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
  return async function (this: CommandUnknownOpts, ...args: unknown[]): Promise<void> {
    const { connectBy } = await import("./connect.js");
    const link = await connectBy(this.opts(), say);
    await lazy(load, name)(link, ...args).finally(link.close);
  };
}

/** Follows the refusal of a flag of Conductor's dashboard. */
const NO_DASHBOARD = "Each run prints its link in Temporal's Web UI, and --detach leaves a run in the background.\n";

const ACTING = ["resume", "steer", "answer", "limit", "cancel", "delete"];

function command(parent: Command, usage: string, summary: string, ...examples: string[]): Command {
  const lines = examples.map((example) => `  $ curfew ${example}`).join("\n");
  return parent
    .command(usage)
    .description(summary)
    .addHelpText("after", `\nExample${examples.length > 1 ? "s" : ""}:\n${lines}`);
}

/** Refuses a command that has both its argument and the flag that stands in for that, or neither. */
function requireEither(command: CommandUnknownOpts, choice: string, flag: unknown): void {
  if (command.args.length > 0 === (flag !== undefined)) command.error(`error: give either ${choice}.`);
}

function addRunning(program: Command): void {
  program.commandsGroup("Run:");
  const examples = [
    "run flow.yaml -i topic=tides",
    "run flow.yaml --id nightly --limit max_run_usd=5 --detach",
    'run --prompt "Sum up README.md" --builtin-tools read',
  ];
  running(command(program, "run [file]", "run a workflow file, and print its result", ...examples))
    .hook("preAction", (self) => requireEither(self, "a file or --prompt", self.opts().prompt))
    .action(lazy(() => import("./commands/run.js"), "run"));

  const again = [
    "resume nightly --limit max_session_seconds=7200",
    'resume nightly --only T-7 --message "Use the mirror"',
    "resume --all",
  ];
  resuming(command(program, "resume [id] [file]", "carry on a failed run, reusing its finished work", ...again))
    .hook("preAction", (self) => requireEither(self, "a run's id or --all", self.opts().all))
    .action(lazy(() => import("./commands/resume.js"), "resume"));

  const serve = "worker nightly.yaml --task-queue team";
  serving(command(program, "worker [files...]", "serve workflow files on a task queue", serve)).action(
    lazy(() => import("./commands/worker.js"), "worker"),
  );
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
    .action((action, agent, { limit }, self) => {
      if (limit && action !== "install") self.error("error: --limit goes with install.");
      return lazy(() => import("./commands/hook.js"), action)(agent, limit ?? {});
    });
}

/** Runs the command that `args` name, and gives its exit code. Bad usage, and help, throw a `CommanderError`. */
export async function runProgram(args: string[]): Promise<number> {
  const program = new Command("curfew")
    .description("Runs LLM agents unattended: a stuck agent stops in seconds, and a crash loses nothing.")
    .version(createRequire(import.meta.url)("curfew/package.json").version)
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({
      outputError: (text, write) => write(safe(text) + (/option '--web/.test(text) ? NO_DASHBOARD : "")),
    })
    .showHelpAfterError("Add --help to see the usage.")
    .addHelpText("after", "\nExample:\n  $ curfew init && curfew run flow.yaml");
  for (const add of [addRunning, addFiles, addOperating, addMore]) add(program);
  verbosity(program).helpCommand("help [command]", "show a command's flags and examples");
  for (const each of program.commands)
    if (!each.options.some(({ long }) => long === "--quiet")) verbosity(each as Command, true);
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
