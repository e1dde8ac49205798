// `curfew/testing`: what an application needs to test its agents with no provider and no shared server.
export { callTool } from "./testing/call-tool.js";
export type { Script, ScriptedReply, ScriptedRequest } from "./testing/script.js";
export { type ScriptedModel, scriptedModel } from "./testing/scripted-model.js";
export { startTestCurfew, type TestOptions } from "./testing/test-curfew.js";
