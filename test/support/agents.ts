// Coding agents on a scripted model. With CURFEW_TEST_AGENTS, the folder that `npm run test:agents` installs them in,
// they are the real ones. Otherwise there is one stand-in.
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { LLMock } from "@copilotkit/aimock";
import { onTestFinished } from "vitest";

export const REAL = process.env.CURFEW_TEST_AGENTS;
export const STAND_IN = fileURLToPath(new URL("acp-agent.mjs", import.meta.url));

const program = (path: string) => join(REAL ?? "", "node_modules", path);

const opencode = (name: string) => (url) => {
  const mock = { npm: "@ai-sdk/openai-compatible", options: { baseURL: `${url}/v1` }, models: { scripted: {} } };
  const env = {
    OPENCODE_CONFIG_CONTENT: JSON.stringify({
      model: "mock/scripted",
      enabled_providers: ["mock"],
      provider: { mock },
    }),
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
    npm_config_offline: "true",
  };
  return { name: "opencode", command: program(`${name}-${process.platform}-${process.arch}/bin/opencode`), env };
};

const standIn =
  (...args: string[]) =>
  (url) => ({ name: "acp", command: process.execPath, args: [STAND_IN, ...args], env: { MODEL_URL: url } });

/** Each writes the agent's settings into its home, `user`, so that it asks only that address and retries nothing. */
const LAUNCHES = {
  // As Gemini CLI it has a log and no hook, and as Claude Code both.
  "stand-in": standIn("gemini", "--acp"),
  "hooked stand-in": standIn("claude-agent-acp"),
  "claude-code": (url) => ({
    command: program(".bin/claude-agent-acp"),
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "scripted",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_MAX_RETRIES: "0",
      ENABLE_TOOL_SEARCH: "false",
      PATH: join(REAL ?? "", "node/bin") + delimiter + process.env.PATH,
    },
  }),
  codex(url, write) {
    const settings = `model = "scripted"
      model_provider = "mock"
      check_for_update_on_startup = false
      analytics.enabled = false
      features = { plugins = false, apps = false }
      model_providers.mock = { name = "mock", base_url = "${url}/v1", request_max_retries = 0, stream_max_retries = 0 }`;
    write("user/.codex/config.toml", settings);
    return { command: program(".bin/codex-acp"), env: {} };
  },
  "gemini-cli"(url, write) {
    write("user/.gemini/settings.json", {
      general: { enableAutoUpdate: false, maxAttempts: 1 },
      model: { name: "gemini-2.5-flash", disableLoopDetection: true },
      privacy: { usageStatisticsEnabled: false },
      security: { auth: { selectedType: "gemini-api-key" } },
    });
    return { command: program(".bin/gemini"), env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: "scripted" } };
  },
  opencode: opencode("opencode"),
  "opencode-2": opencode("@opencode/cli"),
};

export const AGENTS = REAL
  ? ["claude-code", "codex", "gemini-cli", "opencode", "opencode-2"]
  : ["stand-in", "hooked stand-in"];

const SHELL = /^(bash|shell|run_shell_command|shell_command|exec_command)$/i;

/**
 * Serves the model, and gives the file's `provider`. `script` gets a request's number and its messages as text. It gives
 * a text, `{ run }` with one command or several and the shell's `options`, `{ mcp, args }` for any other tool, `{ status }` or `{ hang }`.
 */
export async function agentOn({ dir, write }, name: string, script) {
  const mock = new LLMock({ port: 0, host: "127.0.0.1" });
  const requests: string[] = [];
  mock.on({ predicate: () => true }, async ({ messages, tools = [] }) => {
    const names = tools.map((tool) => tool.function?.name);
    const shell = names.find((each) => SHELL.test(each));
    // Agents also ask for titles and the like, with no tools.
    if (!shell) return { content: "A title" };
    const text = JSON.stringify(messages);
    const reply = await script(requests.push(text) - 1, text);
    if (reply.hang) await new Promise(() => {});
    if (reply.status) return { status: reply.status, error: { message: reply.message ?? "Overloaded" } };
    const counts = { prompt_tokens: 1000, completion_tokens: 20, input_tokens: 1000, output_tokens: 20 };
    const usage = {
      ...counts,
      total_tokens: 1020,
      promptTokenCount: 1000,
      candidatesTokenCount: 20,
      totalTokenCount: 1020,
    };
    const calls = reply.mcp
      ? [[names.find((each) => each?.endsWith(reply.mcp)), reply.args]]
      : [reply.run ?? []]
          .flat()
          .map((command) => [shell, { [shell === "exec_command" ? "cmd" : "command"]: command, ...reply.options }]);
    const toolCalls = calls.map(([tool, args]) => ({ name: tool, arguments: JSON.stringify(args) }));
    return toolCalls.length > 0 ? { toolCalls, usage } : { content: reply, usage };
  });
  await mock.start();
  onTestFinished(() => void mock.stop().catch(() => {}));
  write("user/.keep", "");
  write("work/.keep", "");
  const launch = LAUNCHES[name](mock.url, write);
  return { requests, url: mock.url, provider: { name, ...launch, env: { ...launch.env, HOME: join(dir, "user") } } };
}
