// opencode's plugin, for versions 1 and 2. It lives in opencode's own process, so its counts stay in memory.
import { attempt } from "../../core/errors.js";
import { GO, type Verdict } from "../../core/guards/index.js";
import { hash } from "../../core/hash.js";
import { type Fields, fieldsIn, textIn } from "../../core/json.js";
import { commandResult, resultText } from "../../formats/results.js";
import type { CallResult } from "../../guards/guards.js";
import { callOf, type HookEvent, type HookState, judge } from "../../guards/hook-events.js";
import { type HookMessage, type HookTerms, type PluginHook, tellWorker } from "../hook.js";
import { dig } from "../quirks.js";

const READ_ONLY = ["read", "glob", "grep", "list", "lsp", "webfetch", "websearch", "skill"];
const SESSIONS_KEPT = 500;
const PATIENCE_MS = 6000;

export const opencodeHook: PluginHook = {
  file: ".opencode/plugins/curfew.js",
  bundle: "curfew-opencode.mjs",
  // Until 1.3, opencode calls each export.
  source: (url, terms) => `const load = (name, host) =>
  import(${JSON.stringify(url)})
    .then((bundle) => bundle[name](host, ${terms}))
    .catch(() => ({}));
export const Curfew = ({ client }) => load("opencodePlugin", client);
export default {
  id: ${JSON.stringify(terms.includes('"socket"') ? "curfew-session" : "curfew")},
  server: Curfew,
  setup: async (context) => void (await load("opencode2Plugin", context)),
};
`,
};

/** What both versions tell, and are told. `halt` ends a session's turn. */
function guarding({ socket, ...limits }: HookTerms, halt: (id: string, message: string) => void) {
  const sessions = new Map<string, HookState & { unread?: string }>();
  const send = async (from: unknown, more: Partial<HookMessage>) =>
    socket ? tellWorker(socket, { from: textIn(from), events: [], ...more }) : GO;
  // The worker learns that the plugin is there.
  send("", {}).catch(() => {});

  async function tell(sessionID: unknown, event: HookEvent): Promise<Verdict> {
    const id = textIn(sessionID);
    const session = sessions.get(id) ?? {};
    sessions.delete(id);
    sessions.set(id, session);
    for (const old of [...sessions.keys()].slice(0, -SESSIONS_KEPT)) sessions.delete(old);
    const stopped = session.stop;
    const verdict = socket
      ? await send(id, { events: [event] })
      : (attempt(() => judge(session, [event], limits)) ?? GO);
    if (verdict.kind === "warn" && event.type !== "call") session.unread = verdict.text;
    if (verdict.kind === "stop" && !stopped) {
      // `opencode run` shows no toast.
      if (process.argv.includes("run")) console.error(verdict.message);
      halt(id, verdict.message);
    }
    return verdict;
  }

  const callIn = ({ tool, callID }: Fields, args: unknown) => ({
    id: textIn(callID),
    call: callOf(textIn(tool), args, READ_ONLY),
  });
  return {
    send,
    tell: async (input: Fields, type: "user" | "compacted") => void (await tell(input.sessionID, { type })),
    async begins(input: Fields, args: unknown) {
      const verdict = await tell(input.sessionID, { type: "call", ...callIn(input, args) });
      if (verdict.kind !== "go") throw new Error(verdict.kind === "warn" ? verdict.text : verdict.message);
    },
    ended: async (input: Fields, args: unknown, result: CallResult) =>
      void (await tell(input.sessionID, { type: "result", ...callIn(input, args), result })),
    /** A call that fails has no result to add to. So this gives the warning that goes with the next request. */
    async replies(sessionID: unknown) {
      await tell(sessionID, { type: "reply" });
      const session = sessions.get(textIn(sessionID)) ?? {};
      const { unread } = session;
      session.unread = undefined;
      return unread;
    },
    retries: async (sessionID: unknown, why: unknown, ms: number) =>
      ms > PATIENCE_MS &&
      send(sessionID, { retries: `${why}${ms > 60_000 ? `. Try again in ${Math.ceil(ms / 1000)}s.` : ""}` }),
    used(id: unknown, model: unknown, { sessionID, tokens, cost }: Fields) {
      const figure = (...path: string[]) => Number(dig(tokens, ...path)) || 0;
      const [read, written] = [figure("cache", "read"), figure("cache", "write")];
      const counts = { input: figure("input") + read + written, output: figure("output") + figure("reasoning") };
      return send(sessionID, { used: { id, model, ...counts, read, written, usd: cost } });
    },
  };
}

type Request = (request: { path?: Fields; body?: Fields }) => Promise<unknown>;

interface Client {
  session: { abort: Request };
  tui: { showToast: Request };
  postSessionIdPermissionsPermissionId: Request;
}

export function opencodePlugin(client: Client, terms: HookTerms) {
  const guards = guarding(terms, (id, message) => {
    // Not awaited: the abort waits for the call that this hook is holding up.
    client.session.abort({ path: { id } }).catch(() => {});
    client.tui.showToast({ body: { message, variant: "error" } }).catch(() => {});
  });
  const subAgents = new Set<unknown>();

  async function heed(type: unknown, about: Fields): Promise<void> {
    const [info, part] = [fieldsIn(about.info), fieldsIn(about.part)];
    const { status, input, error } = fieldsIn(part.state);
    if (type === "session.compacted") await guards.tell(about, "compacted");
    if (part.type === "tool" && status === "error")
      await guards.ended(part, input, { text: textIn(error), error: true });
    if (type === "message.updated" && info.finish) await guards.used(info.id, info.modelID, info);
    const { message, next } = fieldsIn(about.status);
    if (type === "session.status") await guards.retries(about.sessionID, message, Number(next) - Date.now());
    if (type === "session.created" && info.parentID) subAgents.add(info.id);
    // Version 1 passes on no request of a sub-agent's, which would wait for ever.
    if (type !== "permission.asked" || !terms.socket || !subAgents.has(about.sessionID)) return;
    const { kind } = await guards.send(about.sessionID, { asks: textIn(dig(about, "tool", "callID") ?? about.id) });
    const path = { id: about.sessionID, permissionID: about.id };
    await client.postSessionIdPermissionsPermissionId({ path, body: { response: kind === "go" ? "once" : "reject" } });
  }

  return {
    "chat.message": (input: Fields) => guards.tell(input, "user"),
    "tool.execute.before": (input: Fields, { args }: Fields) => guards.begins(input, args),
    async "tool.execute.after"(input: Fields, returned: unknown) {
      const { output, content, metadata } = fieldsIn(returned);
      await guards.ended(input, input.args, commandResult(resultText(output ?? content), fieldsIn(metadata).exit));
    },
    event: ({ event }: Fields) => heed(dig(event, "type"), fieldsIn(dig(event, "properties"))).catch(() => {}),
    async "experimental.chat.messages.transform"(_: unknown, { messages }: { messages?: Fields[] }) {
      const { info } = messages?.findLast((each) => fieldsIn(each.info).role === "user") ?? {};
      const text = await guards.replies(fieldsIn(info).sessionID);
      if (text) messages?.push({ info, parts: [{ type: "text", text, synthetic: true }] });
    },
  };
}

type Hooks = { hook(name: string, heed: (input: Fields) => Promise<unknown>): Promise<unknown> };

interface Context {
  tool: Hooks;
  session: Hooks & { interrupt(request: Fields): Promise<unknown> };
  event: { subscribe(): AsyncIterable<Fields> };
}

export async function opencode2Plugin({ tool, session, event }: Context, terms: HookTerms): Promise<void> {
  const guards = guarding(terms, (sessionID) => void session.interrupt({ sessionID }).catch(() => {}));
  // The calls that a script makes bear its id.
  const scripts = new Set<unknown>();
  const named = ({ id, ...call }: Fields) => {
    if (call.tool === "execute") scripts.add(id);
    const within = call.tool !== "execute" && scripts.has(id);
    return { ...call, callID: within ? hash(JSON.stringify([id, call.tool, call.input])) : id };
  };
  await tool.hook("execute.before", (call) => {
    // A session's turn must not end before its commands and its sub-agents have.
    if (terms.socket && /^(shell|subagent)$/.test(textIn(call.tool))) delete fieldsIn(call.input).background;
    return guards.begins(named(call), call.input);
  });
  await tool.hook("execute.after", (call) => {
    const { content, metadata } = fieldsIn(call.result);
    const failed = call.status === "error" && { text: textIn(dig(call.error, "message")), error: true };
    return guards.ended(named(call), call.input, failed || commandResult(resultText(content), dig(metadata, "exit")));
  });
  await session.hook("prompt", (input) => guards.tell(input, "user"));
  await session.hook("compaction", (input) => guards.tell(input, "compacted"));
  await session.hook("retry", ({ sessionID, error, decision }) =>
    guards.retries(
      sessionID,
      `${dig(error, "status") ?? ""} ${dig(error, "message")}`.trim(),
      Number(dig(decision, "delay")),
    ),
  );
  await session.hook("context", async ({ sessionID, messages }) => {
    const text = await guards.replies(sessionID);
    if (text) (messages as Fields[]).push({ role: "user", content: [{ type: "text", text }] });
  });
  const models = new Map<unknown, unknown>();
  const count = async () => {
    for await (const { id, type, data } of event.subscribe()) {
      const step = fieldsIn(data);
      if (type === "session.step.started") models.set(step.sessionID, dig(step.model, "id"));
      if (/^session\.(step|compaction)\.(ended|failed)$/.test(textIn(type)))
        await guards.used(id, models.get(step.sessionID), step);
    }
  };
  if (terms.socket) count().catch(() => {});
}
