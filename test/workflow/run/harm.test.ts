// Approvals that hold, and masks that damage nothing.
import { describe, expect } from "vitest";
import { validateFile } from "../../../src/spec/index.js";
import { chain, sh, withTools } from "../../support/files.js";
import { call } from "../../support/replies.js";
import { flowTests } from "../../support/runs.js";

const test = flowTests();
const work = { name: "work", prompt: "Go." };
const last = { out: "{{ work.output.result }}" };

describe("needs_approval", () => {
  test("with a name that matches no tool is an error at its line", ({ flow }) => {
    const runtime = { builtin_tools: ["shell"], needs_approval: ["bash"] };
    expect(validateFile(flow.write("flow.yaml", { runtime, agents: [{ ...work, tools: ["shell"] }] }))).toMatchObject([
      { severity: "error", message: expect.stringContaining('"bash", which matches no tool') },
    ]);
  });

  test("with a name that its MCP server lacks fails the run before its first script", async ({ flow }) => {
    const agents = chain(sh("first", 'echo 1 > "$1"/ran', flow.dir), work);
    const { message } = await flow.fails({ workflow: withTools({ needs_approval: ["t__chrage"] }), agents });
    expect([message, flow.lines("ran")]).toEqual([expect.stringContaining('Did you mean "t__charge"?'), []]);
  });

  test("of a sub-workflow holds, and a server's name covers its tools", async ({ flow }) => {
    flow.write("part.yaml", { runtime: { needs_approval: ["own"] }, agents: [work] });
    const mcp_servers = { own: withTools().runtime.mcp_servers.t };
    flow.script = [call("own__charge", { text: "card" }), "Done."];
    await flow.start({ runtime: { mcp_servers }, agents: [{ name: "part", type: "workflow", workflow: "part.yaml" }] });
    expect((await flow.answer("approve", "/part/work")).call).toEqual({ tool: "own__charge", args: '{"text":"card"}' });
    await flow.output();
  });
});

describe("a mask", () => {
  const KEY = "sk-live-7Hq2Lm9Xv4Rb8Tz1";
  async function play(flow, ...calls) {
    flow.write(".env", `KEY=${KEY}\nPORT=80\n`);
    flow.script = ({ turn, results }) => calls[turn] ?? results.at(-1);
    const scan = { ...sh("scan", "true"), env: { API_KEY: KEY, SONAR_PROJECT_KEY: "payments-service" } };
    const runtime = { builtin_tools: ["read", "write", "shell"], working_dir: flow.dir };
    return (await flow.run({ runtime, agents: chain(work, scan), output: last })).out;
  }
  const read = call("read_file", { path: ".env" });

  test.for([
    call("write_file", { path: ".env", content: "KEY=[secret]\nPORT=81\n" }),
    call("edit_file", { path: ".env", old_text: "[secret]\nPORT=80", new_text: "[secret]\nPORT=81" }),
  ])("goes back to its key when the file is rewritten: %#", async (rewrite, { flow }) => {
    await play(flow, read, rewrite);
    expect(flow.lines(".env")).toEqual([`KEY=${KEY}`, "PORT=81"]);
    expect(JSON.stringify(flow.model.requests)).not.toContain(KEY);
  });

  test.for([
    call("write_file", { path: "copy", content: "KEY=[secret]" }),
    call("shell", { command: "echo KEY=[secret] | tee copy > .env" }),
  ])("is refused where it cannot: %#", async (rewrite, { flow }) => {
    expect(await play(flow, read, rewrite)).toContain("This call did not run");
    expect([flow.lines(".env")[0], flow.lines("copy")]).toEqual([`KEY=${KEY}`, []]);
  });

  test("leaves ordinary words alone, its own letters too", async ({ flow }) => {
    await play(flow, call("write_file", { path: "code", content: "payments-service cache[secret]" }));
    expect(flow.lines("code")).toEqual(["payments-service cache[secret]"]);
  });
});
