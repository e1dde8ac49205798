import { existsSync, mkdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import * as nearest from "empathic/find";
import { configuredTarget } from "../../client/profile.js";
import { checkRun, newId, type RunRequest } from "../../client/request.js";
import { CurfewError, orFail } from "../../core/errors.js";
import { ownQueue } from "../../core/ids.js";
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
import { type Launch, launchOf, load, requestOf, type Work } from "../running/launch.js";
import { describePlan, firstPrompt } from "../running/plan.js";
import { Interrupted } from "../signals.js";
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
    let prepared: Prepared;
    try {
      prepared = prepare(file, launch, flags);
    } catch (problem) {
      if (flags.dryRun) throw problem;
      return carryOnDespite(problem, file, context);
    }
    if (flags.dryRun) return dryRun(prepared, context);
    const { request, work } = prepared;
    const { id, taskQueue } = request;
    reporter.id = id;
    reporter.startLog();

    const here = await connected(context);
    const { startRun, recorded } = await loadStart();
    // With no inputs, the command carries on an open run, whatever that was given.
    const left = flags.id && !flags.input ? await recorded(here.link.client, id) : undefined;
    if (left?.open && left.type === "curfewRun") return carryOn(here, left, file);
    const { started, reuses } = await startRun(here.link.client, request);
    const earlier = started ? undefined : await recorded(here.link.client, id);
    if (earlier) return carryOn(here, earlier, file);
    work.warnings.forEach(reporter.warn);
    if (flags.reuse) reporter.tell(reuses ? `Reusing ${reuses}.` : "There is no earlier run to reuse.");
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

type Prepared = { work: Work; request: RunRequest };

/** All that can be checked with no server. A dry run may lack inputs. */
function prepare(file: string, launch: Launch, flags: RunFlags): Prepared {
  const work = load(file, launch, Boolean(flags.dryRun || flags.taskQueue));
  const { plan } = work.served;
  const { id = newId(plan.files[0].name), taskQueue = ownQueue(id), sample, reuse } = flags;
  const request = { id, taskQueue, workflow: plan, sample, reuse, ...requestOf(flags, launch, plan) };
  if (!flags.dryRun) checkRun(request);
  return { work, request };
}

async function dryRun({ work, request }: Prepared, context: CommandContext): Promise<number> {
  work.warnings.forEach(context.reporter.warn);
  const [{ plan }, { inputs }] = [work.served, request];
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

/** A run that exists has its inputs and its provider on record, so the command need not give them again. */
async function carryOnDespite(problem: unknown, file: string, context: CommandContext): Promise<number> {
  const { id } = context.reporter;
  if (id === "" || !(problem instanceof CurfewError) || !existsSync(file)) throw problem;
  const find = async () => {
    const { address, namespace } = context.flags;
    if (!(await configuredTarget({ address, namespace })) && !existsSync(serverPaths(homePath()).data)) return;
    const here = await connected(context);
    const earlier = await (await loadStart()).recorded(here.link.client, id);
    return earlier?.type === "curfewRun" ? { here, earlier } : undefined;
  };
  const found = await find().catch((error) => Promise.reject(error instanceof Interrupted ? error : problem));
  if (!found) throw problem;
  context.reporter.startLog();
  return carryOn(found.here, found.earlier, file);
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
