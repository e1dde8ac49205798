// Builds the workflow bundle beforehand, which saves every worker seconds at its start.
import { fileURLToPath } from "node:url";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";

/** The built-ins that the sandbox leaves as they are. It replaces others, such as Date. */
const BUILT_INS = "Array,Boolean,Error,JSON,Map,Math,Number,Object,Promise,RegExp,Set,String,Symbol,Uint8Array";
const ROOT = fileURLToPath(new URL("..", import.meta.url));
const SOURCE_MAP = "//# sourceMappingURL=data:application/json;charset=utf-8;base64,";

/**
 * In a `vm` context each read of a global goes through a slow interceptor, so the built-ins are bound once. And the SDK
 * takes a stack trace for every promise, for a call stack that says less than our workflows' current details do.
 */
function withQuickStart(code) {
  const opening = "(() => { // webpackBootstrap";
  if (!code.includes(opening)) throw new Error("The bundle does not open as expected.");
  // On the same line, so that the source map still fits.
  return code.replace(
    opening,
    `(() => { const {${BUILT_INS}} = globalThis; Error.stackTraceLimit = 0; // webpackBootstrap`,
  );
}

/**
 * The SDK needs a source map. The sources in it are most of the bundle, and a worker parses them at its start. Their
 * paths are those of whoever built it, which a package must not ship.
 */
function withoutSources(code) {
  const at = code.lastIndexOf(SOURCE_MAP) + SOURCE_MAP.length;
  const { sourcesContent: _, ...map } = JSON.parse(Buffer.from(code.slice(at), "base64").toString());
  map.sources = map.sources.map((path) => path.replace(ROOT, "curfew/"));
  return code.slice(0, at) + Buffer.from(JSON.stringify(map)).toString("base64");
}

export async function bundleWorkflows(workflowsPath) {
  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger("ERROR") });
  return withoutSources(withQuickStart(code));
}
