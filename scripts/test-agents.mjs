// npm run test:agents [-- VITEST ARGUMENTS]: the tests of coding agents, on the real ones. It installs them and Node 22 once,
// about 2.5 GB, and runs them where loopback is the whole network, since they try to reach their makers. It needs
// bwrap and micromamba.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";

const PACKAGES = [
  "@agentclientprotocol/claude-agent-acp@0.117.1",
  "@anthropic-ai/claude-agent-sdk@0.3.358",
  "@agentclientprotocol/codex-acp@2.13.0",
  "@openai/codex@0.177.3",
  "@google/gemini-cli@0.72.0",
  `opencode-${process.platform}-${process.arch}@1.19.5`,
  `@opencode/cli-${process.platform}-${process.arch}@2.2.5`,
];
const folder =
  process.env.CURFEW_TEST_AGENTS ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "curfew/test-agents");
const { PATH, HOME } = process.env;

const node = join(folder, "node");
if (!existsSync(node))
  execFileSync("micromamba", ["create", "-y", "-q", "-p", node, "-c", "conda-forge", "nodejs=22"], {
    stdio: "inherit",
  });
// On an older Node, npm passes over the newest versions of what these depend on.
const install = ["install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", ...PACKAGES];
execFileSync(join(node, "bin/node"), [process.env.npm_execpath, ...install], {
  stdio: "inherit",
  env: { ...process.env, PATH: join(node, "bin") + delimiter + PATH },
});
const offline = ["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"];
const { status, error } = spawnSync(
  "bwrap",
  [...offline, "npx", "vitest", "run", "test/e2e/agent", ...process.argv.slice(2)],
  {
    stdio: "inherit",
    env: { PATH, HOME, CURFEW_TEST_AGENTS: folder },
  },
);
if (error) throw error;
process.exit(status ?? 1);
