// What a run is started with: the flags, laid over what an earlier start recorded.
import { existsSync } from "node:fs";
import type { BuiltinGroup } from "../../core/builtin-tools.js";
import type { Plan, RunExtras, StoredRunInput } from "../../core/stored/index.js";
import { formatDiagnostic, inputInFile, loadFile } from "../../spec/index.js";
import { hostName } from "../../system/home.js";
import { type Dict, inputValue, type Value } from "../../template/index.js";
import type { LoadFlags, Pair } from "../flags.js";
import type { CommandContext } from "./context.js";

/** How a file is loaded, and where its worker works. */
export type Launch = LoadFlags & NonNullable<RunExtras["launch"]>;

export function launchOf(flags: LoadFlags, earlier?: StoredRunInput): Launch {
  const { plan, launch } = earlier?.curfew ?? {};
  return {
    ...launch,
    cwd: launch && existsSync(launch.cwd) ? launch.cwd : process.cwd(),
    provider: flags.provider ?? plan?.override.provider,
    model: flags.model ?? plan?.override.model,
    builtinTools: flags.builtinTools ?? (launch?.builtinTools as BuiltinGroup[] | undefined),
  };
}

/** What `run` and `resume` both ask for. The launch's provider and model are in the plan already. */
export function requestOf({ flags, reporter }: CommandContext, given: Launch, plan?: Plan) {
  const { cwd, builtinTools, instructions, metadata } = given;
  const { input, limit: limits, skipGates, interactive, detach } = flags;
  const launch = { cwd, host: hostName(), builtinTools, instructions, metadata };
  const attended = interactive && !detach && hasTerminal();
  return { inputs: givenInputs(input, plan, reporter.tell), limits, skipGates, interactive: attended, launch };
}

/** A file, as a worker in this process would serve it. With `remote` none will, so no key is needed. */
export function load(path: string, launch: Partial<Launch>, remote: boolean) {
  const { provider, model, builtinTools, instructions } = launch;
  const { served, warnings } = loadFile(path, { provider, model, builtinTools, instructions, remote });
  return { served, launch, warnings: warnings.map(formatDiagnostic) };
}

export type Work = ReturnType<typeof load>;

/** The values of `-i`. A type is guessed from the text, unless the file declares a string. */
export function givenInputs(pairs: Pair[] = [], plan?: Plan, tell?: (text: string) => void): Dict {
  const typeOf = (input: string) => plan?.files[0].inputs.find(({ name }) => name === input)?.type;
  const valueIn = ([name, text, path, utf16]: Pair): Value => {
    if (typeOf(name) === "string") return text;
    return path === undefined ? inputValue(text) : inputInFile(text, path, typeOf(name) === "array", utf16, tell);
  };
  return new Map(pairs.map((pair) => [pair[0], valueIn(pair)]));
}

/** Whether a person can be asked here. */
export function hasTerminal(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}
