// What Temporal Cloud would bill, by the `action` metric of a stock server.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../src/server/ports.js";
import { spawnTethered } from "../src/server/process.js";
import { findTemporal } from "../src/server/program.js";
import { run, withModel } from "./command.js";
import { exec, here, side } from "./stage.js";

/** By their type. */
export type Actions = Record<string, number>;

async function actionsOf(work: (stage: { address: string; home: string }) => Promise<unknown>): Promise<Actions> {
  const [program, port, metrics] = [await findTemporal(), await freePort(), await freePort()];
  const [address, home] = [`127.0.0.1:${port}`, mkdtempSync(join(tmpdir(), "curfew-bench-"))];
  const flags = ["--headless", "--ip", "127.0.0.1", "--port", `${port}`, "--metrics-port", `${metrics}`];
  const server = spawnTethered(program, ["server", "start-dev", ...flags]);
  try {
    while (!(await exec(program, ["workflow", "list", "--address", address]).catch(() => false))) await sleep(100);
    await work({ address, home });
    // The server publishes its counters once a second.
    await sleep(2500);
    const text = await (await fetch(`http://127.0.0.1:${metrics}/metrics`)).text();
    const actions: Actions = {};
    for (const [, type = "", count] of text.matchAll(
      /^action\{action_type="([^"]+)".*namespace="default".*\} (\d+)$/gm,
    ))
      actions[type] = (actions[type] ?? 0) + Number(count);
    return actions;
  } finally {
    server.kill("SIGKILL");
    rmSync(home, { recursive: true, force: true });
  }
}

/** A whole session of one model call that takes `ms`. */
export function sessionActions(ms: number): Promise<Actions> {
  const work = { work: "crowd", input: { count: 1, ms }, cold: true };
  return actionsOf((stage) => side(["--import", "tsx", here("sides/curfew.ts")], { ...stage, ...work }));
}

/** A whole `curfew run` of a file whose one agent makes that call. */
export function runActions(ms: number): Promise<Actions> {
  const file = { agents: [{ name: "work", prompt: "Go." }] };
  return actionsOf((stage) => withModel([{ text: "done", delayMs: ms }], ({ url }) => run(stage, url, file)));
}
