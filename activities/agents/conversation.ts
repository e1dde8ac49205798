// One conversation with a running agent. The protocol's stream becomes calls, and the ends of turns.
import { EventEmitter, once } from "node:events";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import * as acp from "@agentclientprotocol/sdk";
import type { HookMessage } from "../../src/agents/hook.js";
import { dig, type Start } from "../../src/agents/quirks.js";
import { CurfewError, messageOf } from "../../src/core/errors.js";
import type { Verdict } from "../../src/core/guards/index.js";
import { objectsIn } from "../../src/core/json.js";
import { oneLine } from "../../src/core/text.js";
import type { McpServer } from "../../src/settings/shared.js";
import { settlesWithin, untilAborted } from "../../src/system/wait.js";
import { RunawayWatch } from "../model/runaway.js";
import type { AgentCall } from "./calls.js";
import type { HookSocket } from "./hook-socket.js";
import type { Agent } from "./launch.js";
import type { Meter } from "./meter.js";
import type { AgentProcess } from "./process.js";
import { QUICK_MS, Tracker } from "./tracker.js";

const LOOK_MS = 50;
const CANCEL_MS = 10_000;
/** How long an agent may take to load its hook, and to log its last model call. */
const HOOK_MS = 15_000;
const LOG_MS = { least: 150, most: 1000 };

export type TurnEnd = { text: string } & ({ stop: acp.StopReason } | { error: unknown } | { repeated: string });

export interface ConversationOptions {
  folder: string;
  servers: ReadonlyMap<string, McpServer>;
  start: Start;
  meter: Meter;
  socket?: HookSocket;
  /** A tool needs approval, which only the hook can hold. */
  needsHook: boolean;
  cutsRunaway?: boolean;
  effort?: string;
  warn(message: string): void;
}

/** What the agent has written in one turn. An `aside` is its own remark, and not the model's. */
const nothingWritten = () => ({ aside: "", failed: false, cancelled: false, watch: new RunawayWatch(), repeated: "" });

export class Conversation {
  readonly meter: Meter;
  readonly tracker: Tracker;
  /** When the agent's usage limit resets, in ms since 1970. */
  resetsAt?: number;
  /** The turn that is under way. */
  turn?: Promise<void>;
  /** How the last turn ended, until that is taken. */
  end?: TurnEnd;
  private readonly connection: acp.ClientConnection;
  private readonly changes = new EventEmitter();
  private writing = nothingWritten();

  constructor(
    readonly agent: Agent,
    readonly options: ConversationOptions,
    readonly process: AgentProcess,
  ) {
    [this.meter, this.tracker] = [options.meter, new Tracker(agent, options.folder, options.meter)];
    options.socket?.serve((message) => this.onHook(message));
    this.connection = acp
      .client({ name: "curfew" })
      .onNotification("session/update", ({ params }) => this.onUpdate(params))
      .onRequest("session/request_permission", ({ params }) => this.onRequest(params))
      .connect(process.stream);
  }

  get alive(): boolean {
    return !this.connection.signal.aborted;
  }

  /** `error` in words, with the agent's last ones if it has died. */
  explain(error: unknown): string {
    if (!this.alive) return `Its program ended. ${oneLine(this.process.stderr, 600)}`.trim();
    const data = error instanceof acp.RequestError && error.data ? ` ${JSON.stringify(error.data)}` : "";
    return oneLine(messageOf(error).replace(/^Internal error:? ?/, "") + data, 1000);
  }

  /** Goes on with the conversation `earlier` if the agent still has that, and else begins one. */
  async open(earlier: string | undefined, earlierUsd: number): Promise<string> {
    const { agent } = this.connection;
    const hello = await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} });
    const canLoad = hello.agentCapabilities?.loadSession === true;
    const { folder: cwd, servers, start } = this.options;
    const mcpServers = [...servers].map(([name, server]) => described(name, server));
    const request = { cwd, mcpServers, _meta: start.meta };
    const loading = earlier && canLoad ? agent.request("session/load", { ...request, sessionId: earlier }) : undefined;
    const loaded = await loading?.then((session) => ({ ...session, sessionId: earlier ?? "" })).catch(() => undefined);
    const session: acp.NewSessionResponse = loaded ?? (await agent.request("session/new", request));
    await this.configure(session);
    if (loaded) this.meter.earlierUsd = earlierUsd;
    const advice = "Update it, and see that its settings do not turn hooks or plugins off.";
    if (this.options.needsHook && !(await this.runsHook()))
      throw new CurfewError(`needs_approval cannot hold, since the agent has not loaded curfew's hook. ${advice}`);
    this.tracker.id = session.sessionId;
    return session.sessionId;
  }

  private async runsHook(): Promise<boolean> {
    const { hookList } = this.agent.quirks;
    if (!hookList) return this.tracker.hooked || settlesWithin(once(this.changes, "hooked"), HOOK_MS);
    const list = await this.connection.agent.request(hookList, { cwd: this.options.folder }).catch(String);
    const hook = objectsIn(dig(list, "hooks")).find(({ eventName }) => eventName === "preToolUse");
    return hook?.enabled === true && hook.trustStatus === "trusted";
  }

  private async configure({ sessionId, modes, configOptions }: acp.NewSessionResponse): Promise<void> {
    const { agent } = this.connection;
    const { quirks, model } = this.agent;
    const { start, effort, warn } = this.options;
    const set = (category: string, value: string) => {
      const option = configOptions?.find((each) => each.category === category);
      return option && agent.request("session/set_config_option", { sessionId, configId: option.id, value });
    };
    if (start.mode && modes?.currentModeId !== start.mode)
      await agent.request("session/set_mode", { sessionId, modeId: start.mode });
    if (model && !quirks.modelVariable) {
      const setting = set("model", model) ?? agent.request("session/set_model", { sessionId, modelId: model });
      await setting.catch((error) => {
        throw new CurfewError(`${quirks.title} does not take the model "${model}": ${this.explain(error)}`);
      });
    }
    if (effort && !(await set("thought_level", effort)?.catch(() => undefined)))
      warn(`${quirks.title} does not take the reasoning effort "${effort}", so it works at its own.`);
  }

  prompt(text: string): void {
    const request: acp.PromptRequest = { sessionId: this.tracker.id ?? "", prompt: [{ type: "text", text }] };
    const writing = nothingWritten();
    [this.writing, this.end, this.tracker.text] = [writing, undefined, ""];
    const take = async (): Promise<Omit<TurnEnd, "text">> => {
      const response = await this.connection.agent.request("session/prompt", request);
      // The turn's last updates may still be on their way to the handler.
      await setImmediate();
      if (response.stopReason !== "cancelled" && !writing.cancelled && !writing.failed)
        await this.countLastReply(response);
      if (writing.repeated) return { repeated: writing.repeated };
      return writing.failed ? { error: new Error(writing.aside) } : { stop: response.stopReason };
    };
    this.turn = take()
      .catch((error) => ({ error }))
      .then((end) => {
        [this.end, this.turn] = [{ ...end, text: this.tracker.text } as TurnEnd, undefined];
        this.tracker.refuseAll();
        this.changes.emit("change");
      });
  }

  private async countLastReply(response: acp.PromptResponse): Promise<void> {
    this.meter.endTurn(dig(response, "usage"));
    const since = performance.now();
    do await sleep(this.agent.quirks.hook ? LOG_MS.least : 0);
    while (this.tracker.count().lags && performance.now() - since < LOG_MS.most);
  }

  /** The calls whose commands still run, though the turn has ended. */
  inBackground(): AgentCall[] {
    return [...this.tracker.calls.values()].filter((call) => {
      if (call.kind !== "execute" || call.excused) return false;
      const runs = this.agent.quirks.background?.({ open: !call.endedAt, text: call.result.text });
      return runs === true || (runs && this.process.hasStarted(runs));
    });
  }

  /** Ends the turn that is under way, if any. False if the agent takes no notice. */
  async cancel(): Promise<boolean> {
    const { turn } = this;
    if (!turn) return true;
    this.writing.cancelled = true;
    // opencode tells of a model call only once its tools have ended. Its hook keeps it from making another.
    if (this.agent.quirks.hook === "opencode" && this.tracker.hooked) await this.refuseRequests(turn);
    // The notice is sent while the agent is paused, so that it reads that first.
    const told = this.connection.agent
      .notify("session/cancel", { sessionId: this.tracker.id ?? "" })
      .catch(() => undefined);
    await settlesWithin(told, LOOK_MS);
    for (const call of this.tracker.calls.values()) call.excused = true;
    for (let ms = 0; ms < CANCEL_MS; ms += LOOK_MS) {
      this.process.setPaused(false);
      // Answered at once, a request for permission would have the agent call its model again before the cancel took hold.
      if (ms >= QUICK_MS) this.tracker.refuseAll();
      if (await settlesWithin(turn, LOOK_MS)) return true;
    }
    return false;
  }

  private async refuseRequests(turn: Promise<void>): Promise<void> {
    const asking = [...this.tracker.calls.values()].filter((call) => call.asking);
    for (const call of asking) call.answer("This call was refused.");
    this.process.setPaused(false);
    if (asking.length > 0) await settlesWithin(turn, LOG_MS.most);
  }

  nextCall = (): AgentCall | undefined => this.tracker.nextCall(this.turn !== undefined);

  /** Lets the agent work until `found` gives something. */
  async until<Found>(found: () => Found | undefined, signal: AbortSignal): Promise<Found> {
    for (let countedAt = 0; ; ) {
      if (performance.now() - countedAt >= LOOK_MS / 2) {
        this.tracker.count();
        countedAt = performance.now();
      }
      const value = found();
      if (value !== undefined) return value;
      this.tracker.release();
      this.process.setPaused(false);
      await untilAborted(once(this.changes, "change", { signal: AbortSignal.timeout(LOOK_MS) }).catch(String), signal);
    }
  }

  async close(): Promise<void> {
    // Asked first, the agent ends its own commands, which matters where their environments cannot be read.
    if (process.platform !== "linux") await settlesWithin(this.cancel(), 1000);
    await this.process.end();
    this.connection.close();
    this.options.socket?.close();
  }

  private onHook(message: HookMessage): Promise<Verdict> {
    const verdict = new Promise<Verdict>((answer) => this.tracker.heed(message, answer, this.turn !== undefined));
    if (message.retries) Object.assign(this.writing, { failed: true, aside: message.retries });
    if (message.retries) void this.cancel();
    for (const name of ["hooked", "change"]) this.changes.emit(name);
    return verdict;
  }

  private onUpdate({ update }: acp.SessionNotification): void {
    const { quirks } = this.agent;
    const { writing } = this;
    const ends = update.sessionUpdate === "tool_call_update" && this.tracker.calls.has(update.toolCallId);
    // Outside a turn, the agent is playing an earlier conversation back, or a command ends in the background.
    if (!this.turn && !ends) return;
    if (update.sessionUpdate === "usage_update") this.meter.note(update);
    writing.failed ||= quirks.isFailure?.(update) === true;
    this.resetsAt = Number(quirks.resetsAt?.(update)) * 1000 || this.resetsAt;
    if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update") {
      // Some models give every call the same id.
      const begins = update.sessionUpdate === "tool_call";
      const call = this.tracker.callOf(update, ({ stage, hooked }) => begins && stage === "done" && !hooked);
      call.announced = true;
      if (call.endedAt && call.stage !== "done") this.process.setPaused(true);
    } else if (update.sessionUpdate === "agent_message_chunk" || update.sessionUpdate === "agent_thought_chunk") {
      const piece = update.content.type === "text" ? update.content.text : "";
      if (update.sessionUpdate === "agent_message_chunk") {
        if (quirks.isAside?.(update)) writing.aside = piece;
        else this.tracker.text += piece;
      }
      if (this.options.cutsRunaway && !writing.repeated) {
        writing.repeated = writing.watch.add(piece) ?? "";
        if (writing.repeated) void this.cancel();
      }
    }
    this.changes.emit("change");
  }

  private onRequest({ toolCall, options }: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    return new Promise((resolve) => {
      // To allow a call "always" would add a rule to the user's settings.
      const { optionId } = options.find(({ kind }) => kind === "allow_once") ?? {};
      const answer = (refusal?: string) =>
        resolve({ outcome: !refusal && optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } });
      const always = options.some(({ kind }) => kind === "allow_always");
      this.tracker.hold(this.tracker.callOf(toolCall), { by: "request", always, answer });
      this.changes.emit("change");
    });
  }
}

function described(name: string, server: McpServer): acp.McpServer {
  const pairs = (values: Record<string, string> = {}) =>
    Object.entries(values).map(([name, value]) => ({ name, value }));
  if ("url" in server) return { name, type: server.type, url: server.url, headers: pairs(server.headers) };
  return { name, command: server.command, args: server.args ?? [], env: pairs(server.env) };
}
