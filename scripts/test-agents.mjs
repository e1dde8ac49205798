// npm run test:agents [-- VITEST ARGUMENTS]: the tests of coding agents, on the four real ones. It installs them once, about
// 2 GB, and runs them where loopback is the whole network, since they try to reach their makers. It needs bwrap.
import { execFileSync, spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";

const PACKAGES = [
  "@agentclientprotocol/claude-agent-acp@0.49.0",
  "@agentclientprotocol/codex-acp@2.13.0",
  "@google/gemini-cli@0.72.0",
  "opencode-ai@1.19.5",
];
const folder =
  process.env.CURFEW_TEST_AGENTS ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "curfew/test-agents");

execFileSync("npm", ["install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", ...PACKAGES], {
  stdio: "inherit",
});
const offline = ["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"];
const tests = ["npx", "vitest", "run", "test/e2e/agents.test.ts", ...process.argv.slice(2)];
const { PATH, HOME } = process.env;
const { status, error } = spawnSync("bwrap", [...offline, ...tests], {
  stdio: "inherit",
  env: { PATH, HOME, CURFEW_TEST_AGENTS: folder },
});
if (error) throw error;
process.exit(status ?? 1);
