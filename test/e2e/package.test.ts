// Really installs the package, in folders outside this one, from what git would commit.
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { cleanEnv, commandWorld, launch } from "../support/command.js";
import { workspace } from "../support/scratch.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const INSTALL = ["install", "--prefer-offline", "--no-audit", "--no-fund"];
const SLOW = { timeout: 400_000 };

async function run(cwd: string, program: string, args: string[], env = cleanEnv()): Promise<string> {
  // What `npm test` sets would point the inner npm at this project.
  const own = Object.entries(env).filter(([name]) => !/^(npm_(package|lifecycle|config_local_prefix)|GIT_)/.test(name));
  const { code, stdout, stderr } = await launch(program, args, { cwd, env: Object.fromEntries(own) }).done;
  expect(code, `${program} ${args.join(" ")}\n${stdout}\n${stderr}`).toBe(0);
  return stdout;
}

/** A copy of the source, with nothing built. Building here would pull `dist` from under the other tests. */
async function checkout(): Promise<string> {
  const { dir } = workspace();
  const listed = await run(ROOT, "git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const path of listed.split("\0"))
    if (path && existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(dir, path));
  return dir;
}

type World = Awaited<ReturnType<typeof commandWorld>>;

/** Installs `what` into the world's folder, and runs a workflow there with the installed command. */
async function installAndRun(world: World, ...what: string[]): Promise<void> {
  world.write("package.json", { name: "application", type: "module" });
  await run(world.dir, "npm", [...INSTALL, ...what]);
  expectOnlyWhatShouldShip(join(world.dir, "node_modules/curfew"));
  const file = world.define({ agents: [{ name: "a", prompt: "Greet." }], output: { said: "{{ a.output.result }}" } });
  const printed = await run(world.dir, join(world.dir, "node_modules/.bin/curfew"), ["run", file], world.env);
  expect(JSON.parse(printed)).toEqual({ said: "Hello." });
  expect(existsSync(join(world.dir, "node_modules/@github/copilot-sdk"))).toBe(false);
}

const STRICT_USE = `
import { executeChild } from "@temporalio/workflow";
import { Curfew, defineTool, type Json, type SessionOptions, type Tool } from "curfew";
import { scriptedModel } from "curfew/testing";
import { curfewPlugin } from "curfew/worker";
import { agentSession } from "curfew/workflows";
import { z } from "zod";

const tools = [defineTool({ name: "a", description: "", input: z.object({ n: z.int() }), run: ({ n }) => n + 1 })];
export const plugin = curfewPlugin({ tools, model: scriptedModel([]) });
const curfew = await Curfew.start({ tools });
const typed = await (await curfew.startSession({ prompt: "a", output: z.object({ n: z.int() }) })).result();
export const n: number | string = typed.status === "completed" ? typed.output.n : typed.reason;
const plain = await (await curfew.startSession({ prompt: "a" })).result();
export const text: string = plain.status === "completed" ? plain.output : plain.reason;
// @ts-expect-error: the schema has no such key
if (typed.status === "completed") typed.output.m;
export const tokens: number = (await executeChild(agentSession, { args: [{ prompt: "a" }] })).usage.input_tokens;
const options: SessionOptions = { prompt: "a", tools: ["a"], context: { n: 1 } };
export const names: string[] | undefined = options.tools;
const session = await curfew.startSession(options);
await session.followUp({ prompt: "b", tools: ["a"] as const });
await curfew.startSession({ prompt: "a", tools });
export const held: Tool[] = tools;
export const output: Json = (await executeChild(agentSession, { args: [{ prompt: "a" }] })).output;
// @ts-expect-error: a session needs a prompt
await executeChild(agentSession, { args: [{ promt: "a" }] });
`;

function expectOnlyWhatShouldShip(installed: string): void {
  const paths = readdirSync(installed, { recursive: true, encoding: "utf8" });
  const shipped = paths.filter((path) => !path.includes("node_modules"));
  const needed = ["LICENSE", "dist/src/index.d.ts", "dist/workflow-bundle.js", "dist/workflow.schema.json"];
  expect(shipped).toEqual(expect.arrayContaining(needed));
  expect(shipped.filter((path) => /^(test|bench|src)\b|\.test\.|\.map$/.test(path))).toEqual([]);
  const bundle = readFileSync(join(installed, "dist/workflow-bundle.js"), "utf8");
  const map = Buffer.from(bundle.slice(bundle.lastIndexOf(",") + 1), "base64").toString();
  expect(bundle).toContain("./dist/workflows/index.js");
  // npm builds it in a folder whose name starts like this.
  expect([bundle, map].some((text) => text.includes("git-clone"))).toBe(false);
}

// It installs the tools that build curfew, and builds it, which takes minutes.
test.runIf(process.env.CURFEW_TEST_GIT)("it installs from a git URL, and runs a workflow", SLOW, async () => {
  const source = await checkout();
  const git = (...args: string[]) =>
    run(source, "git", ["-c", "user.name=test", "-c", "user.email=test@localhost", ...args]);
  await git("init", "--quiet");
  await git("add", ".");
  await git("commit", "--quiet", "--no-gpg-sign", "--message", "Test");
  await installAndRun(await commandWorld(["Hello."]), `git+${pathToFileURL(source)}`);
});

test("it installs from `npm pack`, runs a workflow, and has strict types", SLOW, async () => {
  const source = await checkout();
  cpSync(join(ROOT, "dist"), join(source, "dist"), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  const tarball = (await run(source, "npm", ["pack", "--silent", "--ignore-scripts"])).trim();
  const world = await commandWorld(["Hello."]);
  await installAndRun(world, join(source, tarball), "@types/node@20");

  world.write("use.ts", STRICT_USE);
  const compilerOptions = { strict: true, skipLibCheck: false, module: "nodenext", target: "es2023", types: ["node"] };
  world.write("tsconfig.json", { compilerOptions, files: ["use.ts"] });
  await run(world.dir, join(ROOT, "node_modules/.bin/tsc"), ["--noEmit"]);
});

test("these are the exports, which are kept for good", async () => {
  const { exports } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const entries = [".", "./guards", "./testing", "./worker", "./workflows"];
  expect(Object.keys(exports)).toEqual([...entries, "./schema.json", "./package.json"]);
  const [library, guards, testing, worker, workflows] = entries.map((entry) => {
    const types = readFileSync(join(ROOT, exports[entry].types), "utf8");
    const found = types.matchAll(/^export (?:(?:type )?\{([^}]*)\}|(?:declare )?\w+ (\w+)|(\*))/gm);
    const names = [...found].flatMap(([, list, name, star]) => (list ?? name ?? star ?? "").split(","));
    return [...new Set(names.map((name) => name.replace("type ", "").trim()).filter(Boolean))].sort().join(" ");
  });
  expect(library).toBe(
    "CallRecord ConnectOptions Counters Curfew CurfewError CurfewEvent Diagnostic FailureDetails FollowUpOptions Guard Json JsonObject Limits " +
      "LoadOptions Question ResumeOptions RunHandle RunInput RunLimits RunOptions RunOutcome SessionHandle " +
      "SessionInput SessionOptions SessionOutcome SessionResult StartOptions Status StopReason Tool ToolContext " +
      "ToolDefinition ToolDenied Transcript TranscriptMessage Usage WorkerOptions WorkflowFile WorkflowFileError " +
      "defineTool loadWorkflow withAttachments",
  );
  expect(guards).toBe("GuardLimits GuardStop Guards Verdict createGuards guardAiSdk");
  expect(testing).toBe(
    "Script ScriptedModel ScriptedReply ScriptedRequest TestOptions callTool scriptedModel startTestCurfew",
  );
  expect(worker).toBe("PayloadStoreOptions curfewPlugin payloadStore");
  // Temporal takes every function that is exported here for a workflow type.
  expect(workflows).toBe(
    "AgentSession agentSession curfewBudget curfewGroup curfewItem curfewNotifier curfewRun curfewSubworkflow",
  );
});

test("a client loads none of the worker, and a worker none of OpenTelemetry or of AWS's library", async () => {
  const { dir, env, write } = await commandWorld([]);
  const script = write(
    "loaded.mjs",
    `import { createRequire } from "node:module";
    import { Curfew } from ${JSON.stringify(pathToFileURL(join(ROOT, "dist/src/index.js")))};
    const has = (name) => Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes(name));
    const taskQueue = ${JSON.stringify(dir)};
    for (const open of [() => Curfew.connect(), () => Curfew.start({ taskQueue }), () => Curfew.start({ taskQueue, tracing: true })]) {
      await (await open()).close();
      console.log(has("@temporalio/worker"), has("@opentelemetry"), has("@aws-sdk"));
    }`,
  );
  const printed = await run(dirname(script), process.execPath, [script], { ...env, NO_COLOR: "1" });
  expect(printed.trim().split("\n")).toEqual(["false false false", "true false false", "true true false"]);
});
