import { ApplicationFailure } from "@temporalio/common";
import { attempt, messageOf } from "../../src/core/errors.js";
import type { ScriptOutcome, ScriptRun } from "../../src/core/stored/index.js";
import { checkSchema } from "../../src/schema/index.js";
import type { HeldScript } from "../../src/settings/served.js";
import { dumpJson, parseJson, toPlain } from "../../src/template/json.js";
import type { Dict, Value } from "../../src/template/values.js";
import { ownerOf } from "../common/lifetimes.js";
import { GIT_UNATTENDED } from "../process/environment.js";
import { runProcess } from "../process/index.js";
import { existingFolder, withHome } from "../worker/held.js";
import type { Resources } from "../worker/resources.js";
import { confirmTask } from "../worker/task.js";
import { findStep, hashOfStep, rendering, stepFailure } from "./held-step.js";
import { knownSecrets } from "./workspace-activities.js";

/** Renders the worker's own copy of a script and runs it, unless an earlier attempt of the run has finished it. */
export async function runScript(resources: Resources, run: ScriptRun, signal: AbortSignal): Promise<ScriptOutcome> {
  const { home, held: script, render } = await findStep(resources, "scripts", run.file, run.script);
  const rendered = rendering(script, () => ({
    command: render(script.command),
    args: script.args.map(render),
    folder: script.workingDir === undefined ? undefined : render(script.workingDir),
    stdin: script.stdin === undefined ? undefined : render(script.stdin),
  }));
  const hash = hashOfStep(resources, [rendered, script.env, script.output]);
  if (run.known.includes(hash)) return { kind: "unchanged", hash };

  const { command, args, folder = "", stdin } = rendered;
  const workspace = run.branch === undefined ? undefined : home.workspace(run.branch);
  const place = workspace?.copy.folder(withHome(folder), resources.cwd) ?? folder;
  // Node's own complaint would quote the argument.
  if ([command, ...args].some((text) => text.includes("\0")))
    throw stepFailure(script, "could not run: an argument holds a NUL character. Pass it on stdin.");
  const { timeoutSeconds } = script;
  if (await workspace?.leaks(await knownSecrets(resources, workspace))) {
    const what = `The script "${script.step}" was not run: the item's files or commits hold a secret, which it could push.`;
    throw ApplicationFailure.nonRetryable(what, "ValidationError", { reason: "secret" });
  }
  await confirmTask(resources.client(), signal);
  const start = async () => {
    const cwd = existingFolder(place, resources.cwd);
    if (home.confine) workspace?.disarm();
    const result = await runProcess({
      command,
      args,
      cwd,
      env: { ...process.env, ...GIT_UNATTENDED, PYTHONUTF8: "1", ...script.env },
      stdin: stdin ?? (resources.inheritStdin ? { inherit: true } : ""),
      timeoutMs: timeoutSeconds === undefined ? undefined : timeoutSeconds * 1000,
      signal,
      onLeft: (end) => resources.lifetimes.whenClosed(ownerOf(run), end),
    });
    await resources.envFiles.learn(cwd, args.join(" "));
    return result;
  };
  const ended = await start().catch((error) => {
    throw stepFailure(script, `could not run. ${messageOf(error)}`);
  });
  if (ended.timedOut) throw stepFailure(script, `timed out, and was killed (timeout: ${timeoutSeconds}).`);
  const { stdout, stderr, exitCode } = resources.secrets.hide(ended);
  if (run.mustSucceed && exitCode !== 0) {
    const [stream, text] = stderr.trim() ? ["standard error", stderr] : ["standard output", stdout];
    const words = text.trim() && ` Its ${stream} ends:\n${tailOf(text).replace(/^/gm, "  ")}`;
    const advice = "To go on after such an exit, read its exit_code, or set allow_failure: true.";
    throw stepFailure(script, `exited with ${exitCode}.${words}\n${advice}`);
  }
  const fields = ended.truncated ? undefined : outputOf(script, stdout, stderr, exitCode);
  const output = fields && attempt(() => dumpJson(fields));
  const exit = exitCode === 0 ? undefined : { code: exitCode, stderr: tailOf(stderr) };
  if (output !== undefined) return { kind: "ran", hash, output, exit };
  throw stepFailure(script, "printed more than a run can hold. Have it write to a file.");
}

const tailOf = (stderr: string, length = 2000): string => stderr.trim().slice(-length).toWellFormed();

function outputOf(script: HeldScript, stdout: string, stderr: string, exitCode: number): Dict {
  const printed = stdout.trimStart().startsWith("{") ? attempt(() => parseJson(stdout) as Dict) : undefined;
  const output = new Map<string, Value>([
    ["stdout", stdout],
    ["stderr", stderr],
    ["exit_code", exitCode],
    ...(printed ?? []),
  ]).set("exit_code", exitCode);
  if (!script.output) return output;
  const problems = printed ? checkSchema(script.output, toPlain(output)) : ["standard output is not one JSON object"];
  if (problems.length === 0) return output;
  const tail = stderr.trim() ? ` Its standard error ends: ${tailOf(stderr, 500)}` : "";
  const what = `gave an output that does not fit its schema: ${problems.join("; ")}. It exited with ${exitCode}.${tail}`;
  throw stepFailure(script, what, "ValidationError");
}
