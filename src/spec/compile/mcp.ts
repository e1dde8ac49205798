// An `mcp` step is planned as a script is: the worker holds the call, and the plan names it by a digest.
import { isDeepStrictEqual } from "node:util";
import { covers, MCP_APPROVAL_ADVICE } from "../../core/approvals.js";
import type { ScriptStep } from "../../core/stored/index.js";
import { dumpJson } from "../../template/index.js";
import { quote, suggest } from "../report.js";
import type { StepData } from "../schema/nodes.js";
import { asWritten, keysAsWritten } from "./digest.js";
import { templateValue } from "./inputs.js";
import { outputSchema } from "./output-schema.js";
import { type Body, runtimeAt, type StepScope } from "./scope.js";
import { hold, workingDir } from "./script.js";
import { isTemplated, template } from "./templates.js";

const HELD_KEYS = ["name", "server", "tool", "arguments", "timeout", "output"];

export function mcp(data: StepData, outer: StepScope): Body<ScriptStep> {
  const { step: at, origin, load } = outer;
  const { server = "", tool = "", idempotent = false, timeout: timeoutSeconds } = data;
  if (server && tool) checkTarget(server, tool, outer);
  const folder = asWritten(runtimeAt(outer).get("working_dir").tree);
  const definition = [keysAsWritten(at, (key) => HELD_KEYS.includes(key)), folder];
  const script = hold(definition, outer, load.held.toolCalls, (scope) => ({
    origin,
    step: data.name,
    tool: `${server}__${tool}`,
    arguments: dumpJson(templateValue(at.get("arguments").tree) ?? new Map()),
    templates: new Map([...at.get("arguments").texts()].map(([{ value }, text]) => [value, template(text, scope)])),
    folder: workingDir({ ...scope, step: at })?.digest,
    timeoutSeconds,
    output: outputSchema(data, at),
  }));
  const mustSucceed = !data.allow_failure || undefined;
  return { type: "script", mcp: true, script, idempotent, timeoutSeconds, mustSucceed };
}

function checkTarget(name: string, tool: string, { step: at, settings, load: { root } }: StepScope): void {
  const servers = new Map(Object.entries(root?.settings.runtime?.mcp_servers ?? {}));
  const server = servers.get(name);
  const own = new Map(Object.entries(settings.runtime?.mcp_servers ?? {})).get(name);
  const { tools = ["*"], disabled_tools: disabled = [] } = server ?? {};
  const approvals = [root?.settings, settings].flatMap((each) => each?.runtime?.needs_approval ?? []);
  const [serverAt, toolAt] = [at.get("server"), at.get("tool")];
  if (!server)
    serverAt.error(`The root file has no MCP server ${quote(name)}.`, suggest(name, servers.keys(), "It has"));
  else if (own && !isDeepStrictEqual(own, server))
    serverAt.error(
      `This would call the root file's ${quote(name)}, which differs from this file's.`,
      "Make them the same.",
    );
  else if (isTemplated(tool)) toolAt.error("tool is a name, and no template.", "Route to a step for each tool.");
  else if (disabled.includes(tool) || !(tools.includes("*") || tools.includes(tool)))
    toolAt.error(
      `The settings of ${quote(name)} do not offer ${quote(tool)}.`,
      suggest(tool, tools, "Its tools list has"),
    );
  else if (approvals.some((each) => covers(each, `${name}__${tool}`)))
    toolAt.error(`needs_approval covers ${name}__${tool}, and an mcp step asks nobody.`, MCP_APPROVAL_ADVICE);
}
