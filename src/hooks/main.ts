// The program that an agent runs as its hook: `curfew-hook.cjs AGENT TERMS`. Whatever goes wrong, it answers nothing
// and exits with 0, which lets the agent go on. Only in a session does it exit with 2, which blocks the call.
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type HookTerms, tellWorker } from "../agents/hook.js";
import { HOOKS, type KnownAgent } from "../agents/index.js";
import { codeOf, messageOf } from "../core/errors.js";
import { hash } from "../core/hash.js";
import { fieldsIn, textIn } from "../core/json.js";
import { type HookState, judge } from "../guards/hook-events.js";
import { maskSecrets } from "../spec/mask.js";
import { homePath, openHome } from "../system/home.js";
import { writeWholeSync } from "../system/whole-file.js";

const KEPT = { ms: 7 * 24 * 3600 * 1000, files: 500 };
const LOCK = { staleMs: 2000, patienceMs: 5000, pollMs: 5 };

const ageOf = (path: string) => Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());

/** The server's lock would double the hook's time. This lock may be taken from a slow holder, which loses one count. */
function lock(path: string): void {
  for (const end = Date.now() + LOCK.patienceMs; ; ) {
    try {
      writeFileSync(path, "", { flag: "wx" });
      return;
    } catch (error) {
      if (codeOf(error) !== "EEXIST" || Date.now() > end) throw error;
    }
    if (Math.abs(ageOf(path)) > LOCK.staleMs) rmSync(path, { force: true });
    else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LOCK.pollMs);
  }
}

/** Besides hashes, the counts hold a line about each of the last few calls, for warnings. */
function masked(_key: string, value: unknown): unknown {
  return typeof value === "string" && value.includes("(") ? value.split("\n").map(maskSecrets).join("\n") : value;
}

function prune(folder: string): void {
  const files = readdirSync(folder).map((name) => ({ path: join(folder, name), age: ageOf(join(folder, name)) }));
  for (const [rank, { path, age }] of files.sort((a, b) => a.age - b.age).entries())
    if (rank >= KEPT.files || age > KEPT.ms) rmSync(path, { recursive: true, force: true });
}

/** Lets `change` alter a conversation's counts while no other process can. A file keeps them between the hook's runs. */
function withConversation<T>(name: string, change: (conversation: HookState) => T): T {
  const folder = join(homePath(), "hooks");
  const file = join(folder, `${hash(name)}.json`);
  const save = (conversation: HookState) => {
    const outcome = change(conversation);
    writeWholeSync(file, JSON.stringify(conversation, masked), { mode: 0o600, flush: false });
    return outcome;
  };
  openHome(homePath());
  mkdirSync(folder, { recursive: true });
  lock(`${file}.lock`);
  try {
    return save({ ...JSON.parse(readFileSync(file, "utf8")) });
  } catch {
    // The conversation is new, or its counts are damaged.
    prune(folder);
    return save({});
  } finally {
    rmSync(`${file}.lock`, { force: true });
  }
}

async function main([name = "", terms = "{}"]: string[]): Promise<void> {
  const { socket, ...limits }: HookTerms = JSON.parse(terms);
  if (socket) process.exitCode = 2;
  const input = fieldsIn(JSON.parse(readFileSync(0, "utf8")));
  const agent = HOOKS[name as KnownAgent];
  if (!agent || !("events" in agent)) return;
  const hook = textIn(input.hook_event_name);
  const events = agent.events[hook]?.(input) ?? [];
  if (!socket && (events.length === 0 || !input.session_id)) return;
  const { session_id, agent_id, transcript_path } = input;
  const verdict = socket
    ? await tellWorker(socket, { from: textIn(agent_id ?? session_id), events, log: textIn(transcript_path) })
    : withConversation(JSON.stringify([name, session_id, agent_id]), (state) => judge(state, events, limits));
  const answer = verdict.kind !== "go" && agent.answer(hook, verdict, input);
  if (answer) console.log(JSON.stringify(answer));
  process.exitCode = 0;
}

main(process.argv.slice(2)).catch((error) =>
  console.error(`curfew's hook did not judge this event: ${messageOf(error)}`),
);
