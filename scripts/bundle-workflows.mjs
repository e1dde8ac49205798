// Builds the workflow bundle beforehand, which saves every worker seconds at its start.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";
import { transform } from "esbuild";

/** The built-ins that the sandbox leaves as they are. It replaces others, such as Date. */
const BUILT_INS = "Array,Boolean,Error,JSON,Map,Math,Number,Object,Promise,RegExp,Set,String,Symbol,Uint8Array";
const SOURCE_MAP = "//# sourceMappingURL=data:application/json;charset=utf-8;base64,";

/**
 * In a `vm` context each read of a global goes through a slow interceptor, so the built-ins are bound once. And the SDK
 * takes a stack trace for every promise, through the global `Error`, for a call stack that says less than our workflows'
 * current details do. So that global becomes one that takes none, while the bundle's errors keep theirs.
 */
function withQuickStart(code) {
  const opening = "(() => { // webpackBootstrap";
  if (!code.includes(opening)) throw new Error("The bundle does not open as expected.");
  const traceless = "globalThis.Error = Object.assign(function () {}, { prototype: Error.prototype })";
  return code.replace(opening, `(() => { const {${BUILT_INS}} = globalThis; ${traceless}; // webpackBootstrap`);
}

/** A worker parses the bundle three times at its start. A stack trace names its functions, so the source map that it needs can be empty. */
async function compact(code) {
  const header = code.slice(0, code.indexOf("\n"));
  const minified = await transform(code.slice(0, code.lastIndexOf(SOURCE_MAP)), { minifyWhitespace: true });
  const map = JSON.stringify({ version: 3, file: "workflow-bundle.js", sources: [], names: [], mappings: "" });
  return `${header}\n${minified.code}\n${SOURCE_MAP}${Buffer.from(map).toString("base64")}`;
}

/** Modules that keep no state are loaded once and frozen, where each workflow would otherwise load its own. */
function statelessModules(workflowsPath) {
  const core = join(workflowsPath, "../../src/core");
  const files = readdirSync(core, { recursive: true }).filter((file) => file.endsWith(".js"));
  return ["@temporalio/common", ...files.sort().map((file) => join(core, file))];
}

export async function bundleWorkflows(workflowsPath, failureConverterPath) {
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    failureConverterPath,
    preloadModules: statelessModules(workflowsPath),
    logger: new DefaultLogger("ERROR"),
  });
  return compact(withQuickStart(code));
}
