import { existsSync, mkdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import * as nearest from "empathic/find";
import { configuredTarget } from "../../client/profile.js";
import { checkRun, newId, type RunRequest } from "../../client/request.js";
import { CurfewError, orFail } from "../../core/errors.js";
import { ownQueue } from "../../core/ids.js";
import type { Plan } from "../../core/stored/index.js";
import { forecast } from "../../readers/forecast.js";
import { serverPaths } from "../../server/protocol.js";
import { providerNamed } from "../../settings/served.js";
import { decode } from "../../system/decode.js";
import { homePath, openHome } from "../../system/home.js";
import { writeWholeSync } from "../../system/whole-file.js";
import { mistypedInputs, unreadInputs } from "../../template/inputs.js";
import type { LoadFlags, Pair, RunFlags } from "../flags.js";
import { attend } from "../running/attend.js";
import { carryOn } from "../running/carry-on.js";
import { type CommandContext, connected, inContext, loadStart } from "../running/context.js";
import { type Launch, launchOf, load, requestOf } from "../running/launch.js";
import { describePlan, firstPrompt } from "../running/plan.js";
import { EXIT, printJson } from "../terminal.js";

/** `curfew run`. Gives the exit code. */
export function run(named: string | undefined, given: RunFlags): Promise<number> {
  const prompt: Pair[] = given.prompt === undefined ? [] : [["prompt", given.prompt]];
  const flags = { ...given, input: given.input || prompt.length > 0 ? [...(given.input ?? []), ...prompt] : undefined };
  return inContext(flags, async (context) => {
    const file = named ?? (await promptFile(flags));
    const { reporter } = context;
    reporter.id = flags.id ?? "";
    const launch = launchFor(flags, context);
    // A run that exists has its inputs and its provider on record, so the command need not give them again.
    const early = existsSync(file) && (await mayExist(flags)) ? await connected(context) : undefined;
    const known = early && (await (await loadStart()).recorded(early.link.client, reporter.id));
    if (early && known?.type === "curfewRun") {
      reporter.startLog();
      return carryOn(early, known, file);
    }

    const work = load(file, launch, Boolean(flags.dryRun || flags.taskQueue));
    const { plan } = work.served;
    const { id = newId(plan.files[0].name), taskQueue = ownQueue(id), sample, reuse } = flags;
    const request = { id, taskQueue, workflow: plan, sample, reuse, ...requestOf({ ...context, flags }, launch, plan) };
    if (!flags.dryRun) reporter.id = id;
    work.warnings.forEach(reporter.warn);
    if (flags.dryRun) return dryRun(plan, request, context);
    checkRun(request);
    reporter.startLog();

    const here = early ?? (await connected(context));
    const { startRun, recorded } = await loadStart();
    const { started, reuses } = await startRun(here.link.client, request);
    const rival = started ? undefined : await recorded(here.link.client, id);
    if (rival) return carryOn(here, rival, file);
    if (reuse) reporter.tell(reuses ? `Reusing ${reuses}.` : "There is no earlier run to reuse.");
    return attend(here, { id, taskQueue, work: flags.taskQueue ? undefined : work });
  });
}

function launchFor(flags: RunFlags, { reporter }: CommandContext): Launch {
  const found = flags.workspaceInstructions ? discoverInstructions(process.cwd()) : [];
  if (found.length > 0) reporter.tell(`Instructions: ${found.join(", ")}`);
  else if (flags.workspaceInstructions) reporter.warn("--workspace-instructions found no file of instructions.");
  const paths = [...found, ...(flags.instructions ?? [])];
  return {
    ...launchOf(flags),
    instructions: paths.length > 0 ? paths.map(readInstructions) : undefined,
    metadata: flags.metadata && Object.fromEntries(flags.metadata),
  };
}

/** Whether a server may have the run already. If none can, a bad file or input is refused before one starts. */
async function mayExist({ id, dryRun, address, namespace }: RunFlags): Promise<boolean> {
  if (!id || dryRun) return false;
  return existsSync(serverPaths(homePath()).data) || (await configuredTarget({ address, namespace })) !== undefined;
}

async function dryRun(plan: Plan, request: RunRequest, context: CommandContext): Promise<number> {
  const { inputs } = request;
  const faults = [...unreadInputs(plan.files[0], [...inputs.keys()]), ...mistypedInputs(plan.files[0].inputs, inputs)];
  if (faults.length > 0) throw new CurfewError(faults.join("\n"));
  const client = request.reuse ? (await connected(context, "client")).link.client : undefined;
  const lender = client && (await (await loadStart()).lenderOf(client, request));
  const groups = lender ? await (await import("../../readers/report.js")).groupsOf(client, lender.id) : [];
  printJson({
    ...describePlan(plan, request.limits),
    first_prompt: firstPrompt(plan, inputs),
    ...forecast(plan, inputs, groups),
  });
  return EXIT.done;
}

const contentOf = (provider: string) => `workflow:
  name: prompt
  entry_point: agent
  input:
    prompt: { type: string }
  runtime: { provider: ${provider}, builtin_tools: [] }
agents:
  - name: agent
    prompt: "{{ workflow.input.prompt }}"
output:
  result: "{{ agent.output.result | tojson }}"
`;

/** The workflow file behind `run --prompt`. It stays in the home folder, where `resume` finds it. */
async function promptFile(flags: LoadFlags): Promise<string> {
  const provider = providerNamed(flags.provider ?? "") ?? (await import("../../worker/engine.js")).defaultProvider();
  openHome(homePath());
  const folder = join(homePath(), "prompts");
  const path = join(folder, `${provider}.yaml`);
  mkdirSync(folder, { recursive: true });
  writeWholeSync(path, contentOf(provider));
  return path;
}

const CONVENTIONS = ["AGENTS.md", ".github/copilot-instructions.md", "CLAUDE.md"];

/** The nearest file of each convention, within the git repository or else `cwd`. A link to another counts once. */
function discoverInstructions(cwd: string): string[] {
  const git = nearest.up(".git", { cwd });
  const found = CONVENTIONS.flatMap((name) => nearest.file(name, { cwd, last: git ? dirname(git) : cwd }) ?? []);
  return [...new Set(found.map((path) => realpathSync(path)))];
}

export function readInstructions(path: string): string {
  return orFail(`Cannot read the instructions in ${path}`, () => decode(readFileSync(path)), ".").replace(
    /\r\n?/g,
    "\n",
  );
}
