// `npm start`: the curfew command on flow.yaml, with a scripted model in place of a real one. More flags are passed on.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { serveScriptedModel } from "../scripted-model.mjs";
import { nextCall } from "./script.mjs";

const path = (name) => fileURLToPath(new URL(name, import.meta.url));

// The build writes this last.
if (!existsSync(path("../../dist/workflow.schema.json"))) {
  console.error("Building curfew first.");
  execFileSync(process.execPath, [path("../../scripts/build.mjs")], { stdio: ["ignore", 2, 2] });
}

console.error(`Ten agents check ten services through a real MCP server. The model is scripted,
so this needs no key. Watch for three: billing is denied, search loops, and
reports hangs until its deadline of 20 seconds.
`);

const id = `demo-${randomBytes(3).toString("hex")}`;
process.on("exit", (code) => {
  if (code !== 0) return;
  console.error(`
The scripted model ends with this demo, so there is none to resume on. Try:
  npx curfew transcript ${id}/check/5    what the looping agent was told
  npx curfew run examples/demo/flow.yaml       the same on a real model`);
});

Object.assign(process.env, { OPENAI_BASE_URL: await serveScriptedModel(nextCall), OPENAI_API_KEY: "scripted" });
const flags = ["--id", id, "--model", "scripted", "--limit", "max_session_seconds=20"];
process.argv.splice(2, 0, "run", path("flow.yaml"), ...flags);
await import("../../dist/src/cli/main.js");
