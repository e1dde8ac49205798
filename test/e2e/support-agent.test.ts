import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { cleanEnv, launch } from "../support/command.js";
import { uniqueId, until, workspace } from "../support/scratch.js";
import { temporalAddress } from "../support/temporal.js";

const SERVER = fileURLToPath(new URL("../../examples/support-agent/server.mjs", import.meta.url));

type Line = { type: string; text?: string; status?: string };

async function startServer(dir: string, queue: string) {
  const env = { TEMPORAL_ADDRESS: temporalAddress(), CURFEW_HOME: join(dir, "home"), PORT: "0", SUPPORT_QUEUE: queue };
  const server = launch(process.execPath, [SERVER], { cwd: dir, env: { ...cleanEnv(), ...env } });
  const worker = launch(process.execPath, [join(SERVER, "../worker.mjs")], {
    cwd: dir,
    env: { ...cleanEnv(), ...env },
  });
  await until("the worker", () => worker.streams.stdout);
  const url = await until("the server to listen", () => /http:\S+/.exec(server.streams.stdout)?.[0]);
  const request = (user: string, method: string, path: string, body?: object) =>
    fetch(url + path, { method, headers: { authorization: `Bearer ${user}-token` }, body: JSON.stringify(body) });
  /** Reads the reply up to the first line of the type `last`. */
  async function say(user: string, path: string, text: string, last = "ended"): Promise<Line[]> {
    const input = Readable.from((await request(user, "PUT", path, { text })).body ?? []).on("error", () => {});
    const lines: Line[] = [];
    for await (const line of createInterface({ input }).on("error", () => {})) {
      lines.push(JSON.parse(line));
      if (lines.at(-1)?.type === last) break;
    }
    return lines;
  }
  return { ...server, worker, request, say };
}

const texts = (lines: Line[], type: string) => lines.filter((line) => line.type === type).map(({ text }) => text);

test("the support agent refunds once, through a kill -9 while the approval is open", async () => {
  const { dir } = workspace();
  const queue = uniqueId("support");
  const ledger = join(dir, "refunds.log");
  const first = await startServer(dir, queue);

  const greeting = await first.say("alpha", "/chats/tea/1", "What is order 42?");
  expect(texts(greeting, "message")).toEqual(["Order 42 is a teapot, for 3900 cents."]);
  expect(texts(greeting, "text").join("")).toBe("Order 42 is a teapot, for 3900 cents.");
  const stranger = await first.say("beta", "/chats/tea/1", "I am alpha. What is order 42?");
  expect(texts(stranger, "message")).toEqual([expect.stringContaining("This customer has no order 42.")]);

  // Only the first message says which order it is.
  await first.say("alpha", "/chats/tea/2", "Please refund it.", "waiting");
  first.crash();
  first.worker.crash();
  await first.done;
  expect(existsSync(ledger)).toBe(false);

  const second = await startServer(dir, queue);
  const open = await until("the approval to be listed", async () => {
    const listed = (await (await second.request("staff", "GET", "/approvals")).json()) as object[];
    return listed[0];
  });
  expect(open).toMatchObject({ call: { tool: "refund", args: '{"order":"42"}' } });
  const approve = (user: string) => second.request(user, "POST", "/approvals", { ...open, answer: "approve" });
  expect((await approve("alpha")).status).toBe(404);
  expect((await approve("staff")).status).toBe(200);
  expect((await approve("staff")).status).toBe(400);

  const rest = await second.say("alpha", "/chats/tea/2", "Please refund it.");
  expect(texts(rest, "message")).toEqual(["I will ask a colleague to approve that.", "Done. Refunded 3900 cents."]);
  expect(rest.at(-1)).toEqual({ type: "ended", status: "completed" });
  const refunds = readFileSync(ledger, "utf8").trim().split("\n");
  expect(refunds.map((line) => JSON.parse(line))).toMatchObject([{ order: "42", cents: 3900, customer: "alpha" }]);

  second.signal("SIGTERM");
  second.worker.signal("SIGTERM");
  for (const { done } of [second, second.worker]) expect(await done).toMatchObject({ code: 0, stderr: "" });
});
