// An agent's tool call, put together from its updates and said in curfew's terms.
import type { ToolCallUpdate, ToolKind } from "@agentclientprotocol/sdk";
import { dig, type Quirks } from "../../src/agents/quirks.js";
import { hash } from "../../src/core/hash.js";
import { isObject } from "../../src/core/json.js";
import type { ToolResult } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import type { Call, CallResult } from "../../src/guards/guards.js";
import { exitNote } from "../process/shell.js";

/**
 * Each kind of call: its built-in tool, so that `needs_approval` and `polling_tools` name an agent's tools alike, and the
 * names that hooks give to such tools.
 */
const KINDS: [ToolKind, tool: string | undefined, names: RegExp][] = [
  ["execute", "shell", /^(bash|shell|powershell|monitor)$/i],
  ["read", "read_file", /^(read|view_image)$/i],
  ["search", "search_files", /^(grep|glob|list)$/i],
  ["edit", "edit_file", /^((multi|notebook)?edit|write|(apply_)?patch)$/i],
  ["fetch", undefined, /^web(fetch|search)$/i],
];
const MAX_OUTPUT = 4 * 2 ** 20;

export class AgentCall {
  /** `left`: the workflow has gone on without the call's result. */
  stage: "new" | "reported" | "left" | "done" = "new";
  /** When the call's arguments were first known to be whole. */
  firmAt?: number;
  endedAt?: number;
  /** What the call waits for: its hook's answer, or permission, which it may offer to give `always`. */
  asking?: { by: "hook" | "request"; always?: boolean; answer(refusal?: string): void };
  /** What its hook has told. `from` is the sub-agent that made it. */
  hooked?: Call & { from?: string; log?: string };
  /** The protocol has told of it, and so will tell of its end. */
  announced = false;
  /** It may go on after the turn has ended. */
  excused = false;
  readonly startedAt = performance.now();
  private fields: ToolCallUpdate;
  private readonly firstTitle: string;
  private output = "";
  private toldAt = -Infinity;

  /** `lead` is what the model wrote before the call. */
  constructor(
    first: ToolCallUpdate,
    public lead: string,
    private readonly quirks: Quirks,
  ) {
    this.fields = { toolCallId: first.toolCallId };
    this.firstTitle = first.title ?? "";
  }

  /** A call's first update may come while the model is still writing its arguments. */
  take(update: ToolCallUpdate, first: boolean): void {
    const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    const ends = update.status === "completed" || update.status === "failed";
    // The last update's title and content are about the result.
    const { title = update.title, content } = this.fields;
    const diffs = content?.some(({ type }) => type === "diff") && !update.content?.some(({ type }) => type === "diff");
    this.fields = { ...this.fields, ...Object.fromEntries(given), _meta: { ...this.fields._meta, ...update._meta } };
    if (ends) this.fields.title = title;
    if (diffs)
      this.fields.content = [...(content ?? []).filter(({ type }) => type === "diff"), ...(update.content ?? [])];
    else if (ends && !update.content) this.fields.content = content?.filter(({ type }) => type === "diff");
    const piece = dig(update._meta, "terminal_output_delta", "data") ?? dig(update._meta, "terminal_output", "data");
    if (typeof piece === "string") this.output = (this.output + piece).slice(-MAX_OUTPUT);
    if (ends) this.endedAt ??= performance.now();
    if (ends || update.status === "in_progress" || (!first && update.rawInput)) this.firmAt ??= performance.now();
  }

  takeHook({ tool, args }: Call, from?: string, log?: string): void {
    const [kind] = KINDS.find(([, , names]) => names.test(tool)) ?? [];
    this.hooked = { tool, args, from, log };
    this.take({ toolCallId: this.fields.toolCallId, rawInput: args, kind, status: "in_progress" }, false);
  }

  /** For a call whose end the protocol will not tell of. */
  endWith({ text, error }: CallResult): void {
    this.toldAt = performance.now();
    if (this.announced || this.endedAt) return;
    this.take({ toolCallId: this.fields.toolCallId, status: error ? "failed" : "completed", rawOutput: text }, false);
  }

  /** Whether a hook has told of its end within `ms`, and the workflow has yet to hear. */
  settles = (ms: number): boolean => this.stage !== "done" && performance.now() - this.toldAt < ms;

  get kind(): string {
    return this.fields.kind?.replace(/delete|move/, "edit") ?? "other";
  }

  /** `servers` are the MCP servers that the agent was given. Each agent has its own way to spell their tools. */
  tool(servers: Iterable<string>): string {
    const own = String(this.hooked?.tool || this.quirks.toolName?.(this.fields) || this.fields.name || this.firstTitle);
    for (const server of servers) {
      const rest = [own, own.replace(/^mcp[._]+/, "")].find((name) => name.startsWith(server))?.slice(server.length);
      if (rest && /^[._/]/.test(rest)) return `${server}__${rest.replace(/^[._/]{1,2}/, "")}`;
    }
    return KINDS.find(([kind]) => kind === this.kind)?.[1] ?? (clip(own, 100) || "tool");
  }

  get args(): Record<string, unknown> {
    const { title, content, toolCallId } = this.fields;
    // A request for permission may ask for more than the call shows, such as to leave a sandbox.
    const rawInput = (this.asking?.by !== "request" && this.hooked?.args) || this.fields.rawInput;
    // A model words its description of one command anew each time.
    const { description: _, ...command } = isObject(rawInput) ? rawInput : {};
    const input = this.kind === "execute" || !isObject(rawInput) ? command : rawInput;
    if (Object.keys(input).length > 0) return input;
    if (this.kind === "execute") return { command: title };
    const changes = (content ?? []).flatMap((each) =>
      each.type === "diff" ? `${each.path} ${hash(`${each.oldText}\0${each.newText}`)}` : [],
    );
    if (changes.length > 0) return { title, changes };
    // With so little to go by, two calls must not be taken for one.
    return this.endedAt && this.result.text ? { title } : { title, call: hash(toolCallId).slice(0, 8) };
  }

  get result(): ToolResult {
    const { rawOutput, content, status, _meta } = this.fields;
    const texts = (content ?? []).flatMap((each) =>
      each.type === "content" && each.content.type === "text" ? each.content.text : [],
    );
    const raw =
      typeof rawOutput === "string" ? rawOutput : texts.join("\n") || (rawOutput ? JSON.stringify(rawOutput) : "");
    const code = this.quirks.exitCode?.(this.fields) ?? dig(_meta, "terminal_exit", "exit_code");
    const text = this.output || raw;
    if (typeof code === "number" && code !== 0)
      return { text: `${text.trimEnd()}\n${exitNote(code)}`.trimStart(), error: true };
    return status === "failed" ? { text, error: true } : { text };
  }

  /** With no `refusal`, the call may go. */
  answer(refusal?: string): void {
    if (refusal && this.asking) this.endedAt ??= performance.now();
    this.asking?.answer(refusal);
    this.asking = undefined;
  }
}
