// Where a session's coding agent tells of its calls before it makes them, and waits for the answer.
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import type { HookMessage } from "../../src/agents/hook.js";
import { HOOKS } from "../../src/agents/index.js";
import type { Quirks, StartTerms } from "../../src/agents/quirks.js";
import type { Verdict } from "../../src/core/guards/index.js";
import { hookCommand, pluginSource } from "../../src/hooks/install.js";
import { packagePath } from "../../src/system/paths.js";

/** In seconds. A call goes ahead once its hook has timed out, so this is about as long as a timer can wait. */
const TIMEOUT = 2_000_000;

export type HookSocket = Awaited<ReturnType<typeof openHookSocket>>;

export async function openHookSocket(name: NonNullable<Quirks["hook"]>) {
  const [folder, hook] = [mkdtempSync(join(tmpdir(), "curfew-hook-")), HOOKS[name]];
  const terms = { socket: join(folder, "socket") };
  if ("source" in hook) writeFileSync(join(folder, "index.js"), pluginSource(hook, terms));
  // Codex hashes these keys in this order.
  const handler = { async: false, command: `${hookCommand(name, terms)} || exit 2`, timeout: TIMEOUT, type: "command" };
  const events = "events" in hook ? Object.keys({ SessionStart: 0, SubagentStart: 0, ...hook.events }) : [];
  const settings = Object.fromEntries(events.map((event) => [event, [{ hooks: [handler] }]]));
  const server = createServer().listen(terms.socket).unref();
  await once(server, "listening");
  return {
    terms: { settings, plugin: pathToFileURL(folder).href } satisfies StartTerms["hook"],
    /** What a confined agent must be able to read. */
    paths: [folder, packagePath("dist"), process.execPath],
    serve(answer: (message: HookMessage) => Promise<Verdict>): void {
      server.on("connection", (socket) => {
        once(createInterface(socket.on("error", String)).on("error", String), "line")
          .then(async ([line]) => socket.end(JSON.stringify(await answer(JSON.parse(line)))))
          .catch(() => socket.destroy());
      });
    },
    close(): void {
      server.close();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
