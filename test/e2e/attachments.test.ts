// Images and PDFs, with the client in this process and the workers in others.
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cleanEnv, launch } from "../support/command.js";
import { eventsOf, libraryWorld, questionOf } from "../support/library.js";
import { jpeg, pdf, png } from "../support/pictures.js";
import { call, callMcp, together } from "../support/replies.js";
import { until } from "../support/scratch.js";
import { chatServer } from "../unit/model/kit.js";

const WORKER = `
import { readFileSync } from "node:fs";
import { Curfew, defineTool, withAttachments } from ${JSON.stringify(import.meta.resolve("../../dist/src/index.js"))};
import { z } from ${JSON.stringify(import.meta.resolve("zod"))};
const tool = (name, more) => defineTool({ name, description: "", input: z.object({}), ...more });
const look = tool("look", { run: () => withAttachments("x".repeat(5000), [readFileSync("shot"), Buffer.from("<svg/>")]) });
const curfew = await Curfew.start({ ...JSON.parse(process.argv[2]), tools: [look, tool("pause", { needsApproval: true, run() {} })] });
process.on("SIGTERM", () => curfew.close().then(() => process.exit()));
console.log("ready");`;

async function world(script: Parameters<typeof chatServer>[0], apiKey = "sk-test-0123456789") {
  const w = libraryWorld();
  const model = await chatServer(script);
  const options = {
    ...{ ...w.where, model: "openai/m", providers: { openai: { baseUrl: model.url, apiKey } } },
    ...{ builtinTools: ["read"], mcpServers: { t: w.mcpServer }, toolOutput: { maxChars: 1000, spillToFile: false } },
  };
  const args = [w.write("worker.mjs", WORKER), JSON.stringify(options)];
  return {
    ...{ ...w, model, curfew: await w.connect() },
    worker: () => launch(process.execPath, args, { cwd: w.dir, env: { ...cleanEnv(), CURFEW_HOST: "one" } }),
    put: (name: string, data: string) => writeFileSync(join(w.dir, name), data, "base64"),
  };
}

test("a prompt's and each kind of tool's reach the model, after a restart and in a follow-up, and are stored once", async () => {
  const [design, shot, paper, icon, later] = [jpeg(300_000), png(300_000), pdf(300_000), png(), png()];
  const result = { content: [{ type: "image", mimeType: "image/jpeg", data: icon }] };
  const looks = together(call("look"), call("read_file", { path: "paper" }), callMcp("raw", { result }));
  // The key is part of a picture, which masking must leave alone.
  const w = await world([looks, call("pause"), "Done.", "Again."], shot.slice(100, 130));
  w.put("shot", shot);
  w.put("paper", paper);
  const first = w.worker();
  const tools = ["look", "read_file", "t__raw", "pause"];
  const session = await w.curfew.startSession({ prompt: "Go.", attachments: [Buffer.from(design, "base64")], tools });
  await questionOf(session);
  first.signal("SIGTERM");
  const second = w.worker();
  await Promise.all([first.done, until("the next worker", () => second.streams.stdout)]);
  await session.answer("approve");
  expect(await session.result()).toMatchObject({ output: "Done." });

  const sent = () =>
    [...JSON.stringify(w.model.requests.at(-1)?.body).matchAll(/;base64,([^"]+)/g)].map(([, data]) => data);
  const all = [design, shot, paper, icon, later];
  expect(sent().map((data) => all.indexOf(data))).toEqual([0, 1, 2, 3]);
  expect(w.model.requests.at(-1)?.results[0]).toMatch(/Attachment 2 is not a PNG.*You cannot see it/);
  const store = join(w.where.home, "payloads");
  const stored = readdirSync(store, { recursive: true })
    .map((name) => join(store, String(name)))
    .flatMap((path) => (statSync(path).isFile() ? readFileSync(path, "latin1") : []));
  expect([design, shot, paper].map((data) => stored.filter((each) => each.includes(data)).length)).toEqual([1, 1, 1]);

  for (const shown of [await session.transcript(), await eventsOf(session)].map((each) => JSON.stringify(each))) {
    expect(shown).toMatch(/\[image: image\/jpeg, 300000 bytes].*\[file: application\/pdf, 300000 bytes]/);
    expect(shown.length).toBeLessThan(20_000);
  }
  const next = await session.followUp({ prompt: "And this?", attachments: [later] });
  expect(await next.result()).toMatchObject({ output: "Again." });
  expect(sent().map((data) => all.indexOf(data))).toEqual([0, 1, 2, 3, 4]);
});

test("large ones make room for each other, and one that is too large is refused", async () => {
  const read = (path: string) => call("read_file", { path });
  const w = await world([read("a"), read("b"), together(...["huge", "a", "x", "y"].map(read)), "Done."]);
  for (const name of ["a", "b"]) w.put(name, png(6_100_000));
  const [huge, design] = [png(12_000_001), jpeg()];
  w.put("huge", huge);
  w.worker();
  const refused = await w.curfew.startSession({ prompt: "Go.", attachments: [huge] });
  expect(await refused.result()).toMatchObject({ type: "ValidationError", message: expect.stringContaining("12 MB") });

  const session = await w.curfew.startSession({ prompt: "Go.", attachments: [design], tools: ["read_file"] });
  expect(await session.result()).toMatchObject({ output: "Done." });
  const { results, body } = w.model.requests[3];
  expect(results.map((text) => /make room|too large:|make this call alone|$/.exec(text)?.[0])).toEqual([
    "make room",
    "",
    "too large:",
    "make this call alone",
    "",
    "",
  ]);
  expect(JSON.stringify(body.messages[0])).toContain(design);
  // It has continued as new, so that no replay loads them all.
  const { runId, raw } = await w.curfew.client.workflow.getHandle(session.id).describe();
  expect(runId).not.toBe(raw.workflowExecutionInfo?.firstRunId);
});
