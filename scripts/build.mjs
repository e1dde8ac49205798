// Compiles the source, then makes what the package ships beside it: the command, the hooks, the workflow bundle and the JSON Schema.
import { execFileSync } from "node:child_process";
import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { bundleCommand } from "./bundle-command.mjs";
import { bundleHooks } from "./bundle-hooks.mjs";
import { bundleWorkflows } from "./bundle-workflows.mjs";

const path = (name) => fileURLToPath(new URL(`../${name}`, import.meta.url));
const tsc = join(dirname(createRequire(import.meta.url).resolve("typescript/package.json")), "bin/tsc");

rmSync(path("dist"), { recursive: true, force: true });
execFileSync(process.execPath, [tsc, "-p", path("tsconfig.json")], { stdio: "inherit" });

rmSync(path("dist/src/cli"), { recursive: true });
await bundleCommand(path(""), path("dist/src/cli"));
chmodSync(path("dist/src/cli/main.js"), 0o755);

rmSync(path("dist/src/hooks"), { recursive: true });
await bundleHooks(path(""));

const workflows = path("dist/workflows/index.js");
writeFileSync(path("dist/workflow-bundle.js"), await bundleWorkflows(workflows));
writeFileSync(
  path("dist/workflow-bundle-codec.js"),
  await bundleWorkflows(workflows, path("dist/src/worker/encoded-failures.cjs")),
);

const { workflowJsonSchema } = await import("../dist/src/spec/json-schema.js");
writeFileSync(path("dist/workflow.schema.json"), `${JSON.stringify(workflowJsonSchema(), null, 2)}\n`);
