// Really installs the package, in folders outside this one, from what git would commit.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { nextCall } from "../../examples/tickets/script.mjs";
import { STAND_IN } from "../support/agents.js";
import { cleanEnv, commandWorld, launch } from "../support/command.js";
import { UNAUTHORIZED } from "../support/entra.js";
import { followGuide } from "../support/guide.js";
import { startModelServer } from "../support/model-server.js";
import { makeRepo } from "../support/repo.js";
import { removeFolder, scratchFolder, workspace } from "../support/scratch.js";
import { ownNamespace, plainClient, temporalAddress } from "../support/temporal.js";
import { claudeCode, jsonl, loop } from "../unit/audit/transcripts.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const INSTALL = ["install", "--prefer-offline", "--no-audit", "--no-fund"];

/** What `npm test` sets would point an inner npm at this project. */
const outsideNpm = (env) =>
  Object.fromEntries(
    Object.entries(env).filter(([name]) => !/^(npm_(package|lifecycle|config_local_prefix)|GIT_)/.test(name)),
  );

async function run(cwd: string, program: string, args: string[], env = cleanEnv()): Promise<string> {
  const running = promisify(execFile)(program, args, { cwd, env: outsideNpm(env) });
  return (await running.catch((error) => expect.fail(`${error.message}\n${error.stdout}`))).stdout;
}

/** Copies the source, with nothing built. Building here would pull `dist` from under the other tests. */
async function copySource(dir: string): Promise<void> {
  const listed = await run(ROOT, "git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  for (const path of listed.split("\0"))
    if (path && existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(dir, path));
}

async function packed(source: string): Promise<string> {
  cpSync(join(ROOT, "dist"), join(source, "dist"), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  return join(source, (await run(source, "npm", ["pack", "--silent", "--ignore-scripts"])).trim());
}

async function committed(source: string): Promise<string> {
  makeRepo(dirname(source), {});
  return `git+${pathToFileURL(source)}`;
}

const STRICT_USE = `
import { executeChild } from "@temporalio/workflow";
import { Curfew, defineTool, type FailureDetails, type Json, type SessionOptions, type Tool, type ToolContext } from "curfew";
import { scriptedModel } from "curfew/testing";
import { curfewPlugin } from "curfew/worker";
import { type AgentSession, agentSession } from "curfew/workflows";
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
declare const start: import("curfew").StartOptions;
if (typeof start.confine === "object") start.confine.writable?.push("a");
start.mcpServers?.a?.tools?.push("a");
export const output: Json = (await executeChild(agentSession, { args: [{ prompt: "a" }] })).output;
// @ts-expect-error: a session needs a prompt
await executeChild(agentSession, { args: [{ promt: "a" }] });
const asked = { prompt: "a", output: { type: "object" }, tools: ["a"] as const };
export const urgency: number = (await executeChild<AgentSession<{ urgency: number }>>("agentSession", { args: [asked] })).output.urgency;
export const reasonOf = (details: FailureDetails): string | null => details.reason;

const run = (_args: object, { context }: ToolContext<{ customer: number }>) => context.customer;
const orders = defineTool({ name: "orders", description: "", input: z.object({}), run });
await curfew.startSession({ prompt: "a", tools: [orders], context: { customer: 7 } });
// @ts-expect-error: the tool needs a number
await curfew.startSession({ prompt: "a", tools: [orders], context: { customer: "7" } });
`;

const SOURCES = [
  { from: "a packed file", prepare: packed },
  // npm installs the tools that build curfew, and builds it, which takes minutes.
  { from: "a git URL", prepare: committed },
];

describe.each(SOURCES)("installed from $from", ({ prepare }) => {
  const top = scratchFolder();
  const project = workspace(join(top, "application"));
  const installed = join(project.dir, "node_modules/curfew");
  afterAll(() => removeFolder(top));
  beforeAll(async () => {
    await copySource(join(top, "repo"));
    project.write("package.json", { name: "application", type: "module" });
    await run(project.dir, "npm", [...INSTALL, await prepare(join(top, "repo")), "zod", "@types/node@20"]);
  }, 600_000);

  /** A folder within the project, a home with no server yet, and a scripted model in OpenAI's place. */
  async function reader(name: string, script, files = {}) {
    const model = await startModelServer(script);
    onTestFinished(() => model.stop());
    const home = workspace();
    const scripts = { test: "node --test" };
    const git = makeRepo(join(project.dir, name), { "package.json": { name, type: "module", scripts }, ...files });
    const env = outsideNpm({
      ...cleanEnv(),
      ...{ HOME: home.dir, CURFEW_HOME: join(home.dir, "curfew"), NO_COLOR: "1", npm_config_offline: "true" },
      ...{ OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "scripted" },
    });
    const cwd = join(project.dir, name, "repo");
    const follow = (onFragment) => followGuide(join(installed, `docs/guides/${name}.md`), { cwd, env }, onFragment);
    return { model, home, git, cwd, env, follow };
  }

  test("it holds only what should ship", () => {
    const paths = readdirSync(installed, { recursive: true, encoding: "utf8" });
    const shipped = paths.filter((path) => !path.includes("node_modules"));
    const needed = ["LICENSE", "CHANGELOG.md", "dist/src/index.d.ts", "dist/workflow.schema.json"];
    expect(shipped).toEqual(expect.arrayContaining(needed));
    expect(shipped.filter((path) => /^(test|bench|src)\b|\.test\.|\.map$/.test(path))).toEqual([]);
    const bundle = readFileSync(join(installed, "dist/workflow-bundle.js"), "utf8");
    const map = Buffer.from(bundle.slice(bundle.lastIndexOf(",") + 1), "base64").toString();
    expect(bundle).toContain("./dist/workflows/index.js");
    // npm builds it in a folder whose name starts like this.
    expect([bundle, map].some((text) => text.includes("git-clone"))).toBe(false);
    expect(existsSync(join(project.dir, "node_modules/@github/copilot-sdk"))).toBe(false);
  });

  test("a refused Entra token has it name the package that renews one", async () => {
    const { model, cwd, env } = await reader("entra", () => UNAUTHORIZED);
    const azure = {
      AZURE_OPENAI_ENDPOINT: model.url,
      AZURE_OPENAI_AD_TOKEN: "old",
      TEMPORAL_ADDRESS: temporalAddress(),
    };
    const curfew = (...args: string[]) =>
      launch(process.execPath, [join(installed, "dist/src/cli/main.js"), ...args], { cwd, env: { ...env, ...azure } })
        .done;
    await curfew("init");
    const { code, stderr } = await curfew("run", "flow.yaml", "--provider", "azure", "--model", "mine");
    expect(code).toBe(1);
    expect(stderr).toMatch(/HTTP 401.*not installed.*npm install @azure\/identity.*missing or expired/);
  });

  test("its types are strict", async () => {
    project.write("use.ts", STRICT_USE);
    const compilerOptions = {
      strict: true,
      skipLibCheck: false,
      module: "nodenext",
      target: "es2023",
      types: ["node"],
    };
    project.write("tsconfig.json", { compilerOptions, files: ["use.ts"] });
    expect(await run(project.dir, join(ROOT, "node_modules/.bin/tsc"), ["--noEmit"])).toBe("");
  });

  test("a reader can follow the guide to a first agent", async () => {
    const { model, follow } = await reader("first-agent", ({ prompt, results }) => {
      if (prompt === "Say hello.") return "Hello.";
      if (results.length) return { answer: { purpose: "It describes a package." } };
      return { calls: [{ tool: "read_file", args: { path: "package.json" } }] };
    });
    await follow();
    // One for the prompt, and two for each run. Neither the resume nor the same id again repeats one.
    expect(model.requests).toHaveLength(5);
  });

  test("a reader can follow the guide to a batch", async () => {
    const { model, follow } = await reader("batch", ({ prompt, turn }) => {
      if (/Dogwood/.test(prompt) && !/what you know/.test(prompt)) return "BLOCKED: I do not know it.";
      return { answer: { risk: "low", why: /Birch/.test(prompt) && turn === 0 ? "It is old." : prompt } };
    });
    await follow();
    const paid = model.requests.flatMap(({ prompt, turn }) => (turn === 0 ? prompt.match(/from (.)/)[1] : []));
    // Each prompt is paid for once: the old one for four rows, and the new one for five.
    expect(paid.sort().join("")).toBe("AABBCCDDE");
  });

  test("a reader can follow the guide to a night of tickets", async () => {
    const coder = ({ body }) => {
      const [tool, args] = nextCall(body.messages);
      return { calls: [{ tool, args }] };
    };
    const { git, home, follow } = await reader("tickets", coder, { "package-lock.json": { lockfileVersion: 3 } });
    git("init", "--bare", join(home.dir, "origin"));
    git("remote", "add", "origin", join(home.dir, "origin"));
    await follow();
    expect(git("show", "curfew/tonight/T-2:pad.js")).toContain("padStart");
    expect(git("ls-remote", "origin")).toMatch(/curfew\/night-[\d-]+\/T-1/);
  });

  test("a reader can follow the guide to guarding their own agent", async () => {
    const mend = { calls: [{ tool: "bash", args: { command: "echo '' > broken.test.js" } }] };
    const files = { "broken.test.js": "process.exit(1);" };
    const { model, home, env, cwd, follow } = await reader("your-agent", ["Done.", mend, "Mended."], files);
    home.write(".claude/projects/shop/one.jsonl", jsonl(claudeCode(loop(9))));
    mkdirSync(join(home.dir, "bin"));
    const adapter = `#!/bin/sh\nMODEL_URL='${model.url}' exec '${process.execPath}' '${STAND_IN}' claude-agent-acp`;
    writeFileSync(join(home.dir, "bin/claude-agent-acp"), adapter, { mode: 0o755 });
    env.PATH = `${join(home.dir, "bin")}:${env.PATH}`;
    await follow();
    expect(readFileSync(join(cwd, "broken.test.js"), "utf8")).toBe("\n");
  });

  test("a reader can follow the guide to production, with a named server in the cloud's place", async () => {
    const { env, follow } = await reader("production", [
      { calls: [{ tool: "lookup", args: { order: "42" } }] },
      "Order 42 has shipped.",
    ]);
    const namespace = await ownNamespace();
    await follow(() => Object.assign(env, { TEMPORAL_ADDRESS: temporalAddress(), TEMPORAL_NAMESPACE: namespace }));
    const { output } = await (await plainClient(namespace)).workflow.getHandle("request-2").result();
    expect(output).toBe("Order 42 has shipped.");
  });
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
    "CallRecord ConnectOptions Counters Curfew CurfewError CurfewEvent Diagnostic FailureDetails FollowUpOptions ForEachInput ForEachOptions ForEachResult Guard Json JsonObject Limits " +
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
    "AgentSession agentForEach agentSession curfewBudget curfewGroup curfewItem curfewNotifier curfewRun curfewSubworkflow",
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
