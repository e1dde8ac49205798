import { describe, expect, it } from "vitest";
import { type Command, WRITERS } from "./agents.js";
import { anthropic, claudeCode, jsonl, loop, openai, run } from "./transcripts.js";

const times = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index));
const tries = (count: number, output: string, exit: number): Command[] =>
  times(count, (index) => ({ command: `make ${index}`, output, exit }));

describe.each(Object.entries(WRITERS))("%s", (_, write) => {
  async function audit(turns: Command[][], limits = {}) {
    const { reports, problems } = await run(jsonl(write(turns)), limits);
    expect(problems).toEqual([]);
    expect(reports).toHaveLength(1);
    return reports[0];
  }

  it("has its loop stopped", async () => {
    const report = await audit([times(10, () => ({ command: "ls", output: "a.txt", exit: 0 }))]);
    expect(report).toMatchObject({ stop: { reason: "max_repeats", call: 7 }, calls: 10, calls_saved: 3 });
  });

  it("has errors told by their marks, not their words", async () => {
    expect((await audit([tries(9, "the disk is full", 2)]))?.stop).toMatchObject({ reason: "max_repeats", call: 7 });
    expect(await audit([tries(9, "Error: is a word in this file", 0)])).toMatchObject({ stop: null, warnings: [] });
  });

  it("has no error in searches that find nothing", async () => {
    const searches = times(9, (index) => ({ command: `grep word${index} a.txt`, output: "", exit: 1 }));
    expect(await audit([searches])).toMatchObject({ stop: null, calls: 9 });
  });

  it("has the iteration cap applied to each turn", async () => {
    const limits = { max_agent_iterations: 5 };
    expect(await audit([tries(4, "a", 0), tries(4, "b", 0)], limits)).toMatchObject({ stop: null, calls: 8 });
    const long = await audit([tries(4, "a", 0), tries(6, "b", 0)], limits);
    expect(long?.stop).toMatchObject({ reason: "max_agent_iterations", call: 9 });
  });
});

describe("a tool message in OpenAI's chat format", () => {
  const stopFor = async (text: string) =>
    (await run(jsonl(openai(times(8, (index) => ({ args: { index }, text })))))).reports[0]?.stop?.call;

  it.each([
    "<returncode>2</returncode>\n<output>\nno\n</output>",
    "no\n[The command completed with exit code 1.]\n[Current working directory: /a]\n[Command finished with exit code 1]",
    "no\n\nExit code: 127",
    '{"returncode": 1, "output": "no"}',
    '{"exit_code": "1", "output": "no"}',
    '{"status": "error", "message": "no"}',
    '{"success": false, "why": "no"}',
    '{"error": "no"}',
    "/bin/bash: line 1: javac: command not found",
    "ValueError: no",
  ])("is an error: %j", async (text) => {
    expect(await stopFor(text)).toBe(7);
  });

  it.each([
    "Error: is a word in this file\n[Command finished with exit code 0]",
    "a\nb\nc\nExit code: 1\nd\ne\nf",
    '{"build": 4, "status": "failed"}',
    '{"error": null, "result": "yes"}',
  ])("is no error: %j", async (text) => {
    expect(await stopFor(text)).toBeUndefined();
  });
});

describe("a log", () => {
  const exec = (items: object[]) =>
    jsonl([
      { type: "thread.started", thread_id: "t" },
      ...items.map((item, id) => ({ type: "item.completed", item: { id, ...item } })),
    ]);

  it("has its refusals counted, whatever their words", async () => {
    const declined = times(6, (index) => ({ type: "command_execution", command: `rm ${index}`, status: "declined" }));
    const denied = times(6, (id) => [
      { role: "assistant", content: [{ type: "tool-call", toolCallId: id, toolName: "rm", input: { id } }] },
      { role: "tool", content: [{ type: "tool-approval-response", approvalId: "a", approved: false }] },
      {
        role: "tool",
        content: [{ type: "tool-result", toolCallId: id, output: { type: "execution-denied", reason: "Not today" } }],
      },
    ]);
    const parts = times(6, (id) => ({ type: "tool-rm", toolCallId: id, input: { id }, state: "output-denied" }));
    for (const input of [exec(declined), jsonl(denied.flat()), jsonl([{ role: "assistant", parts }])]) {
      expect((await run(input)).reports[0]?.stop).toMatchObject({ reason: "max_consecutive_denials", call: 5 });
    }
  });

  it("that leaves patches out has no repeat in edits of one file", async () => {
    const edit = { type: "file_change", changes: [{ path: "a.ts", kind: "update" }], status: "completed" };
    expect((await run(exec(times(9, () => edit)))).reports).toMatchObject([{ id: "t", warnings: [], calls: 9 }]);
  });

  it("has parallel calls in one model call", async () => {
    const calls = times(4, (id) => ({ type: "function_call", call_id: id, name: "sh", arguments: `${id}` }));
    const results = times(4, (id) => ({ type: "function_call_output", call_id: id, output: "ok" }));
    const found = await run(jsonl([...calls, ...results]), { max_agent_iterations: 2 });
    expect(found).toMatchObject({ reports: [{ stop: null, calls: 4 }], problems: [] });
  });

  it("may be followed by another", async () => {
    const logs = ["a", "b"].map((id) =>
      jsonl(WRITERS["a Codex rollout"]?.([tries(7, "no", 1)]) ?? []).replace("s1", id),
    );
    expect((await run(logs.join("\n"))).stops).toEqual(["a@7", "b@7"]);
  });
});

describe("what is not understood", () => {
  const reply = (fields: object) => ({ role: "assistant", ...fields });
  const unknown: [object, RegExp][] = [
    [reply({ content: [{ type: "toolCall", name: "sh" }] }), /part type "toolCall"/],
    [reply({ content: [{ toolUse: { name: "sh" } }] }), /part with \["toolUse"\]/],
    [reply({ content: "", toolCalls: [{ name: "sh" }] }), /form of "toolCalls"/],
    [reply({ tool_calls: '[{"name": "sh"}]' }), /form of "tool_calls"/],
    [reply({ content: "", action: "ls" }), /form of "action"/],
    [reply({ parts: [{ type: "tool-sh", state: "exploded" }] }), /tool state "exploded"/],
    [{ role: "tool", tool_call_id: "lost", content: "ok" }, /result for "lost" follows no call/],
    [{ role: "tool", content: [{ type: "tool-result", output: { type: "new" } }] }, /output type "new"/],
    [{ type: "response_item", payload: { type: "teleport_call" } }, /item type "teleport_call"/],
    [{ type: "item.completed", item: { type: "teleport" } }, /item type "teleport"/],
    [{ type: "tool_call", uuid: "u", subtype: "started" }, /line type "tool_call"/],
    [{ type: "step", uuid: "u", message: { role: "agent" } }, /role "agent"/],
    [
      { info: { role: "assistant" }, parts: [{ type: "tool", state: { input: { redacted: "tool-input:1" } } }] },
      /--sanitize/,
    ],
  ];

  it.each(unknown)("is named and placed, and marks the report: %j", async (message, cause) => {
    const messages = [...openai(loop(1)), message];
    const loose = await run(jsonl(messages));
    expect(loose.problems).toEqual([expect.stringMatching(new RegExp(`^5: .*${cause.source}`))]);
    expect(loose.reports).toMatchObject([{ calls: 1, not_understood: expect.stringMatching(cause) }]);
    const whole = await run(JSON.stringify({ messages }));
    expect(whole.problems).toEqual([expect.stringMatching(new RegExp(`^1: message 5 .*${cause.source}`))]);
  });

  it.each<[object, RegExp]>([
    [{ messages: [reply({ content: '<tool_call>\n{"name": "sh"}\n</tool_call>' })] }, /written as text/],
    [{ messages: [reply({ content: "ls" }), { role: "user", content: "OBSERVATION:\na.txt" }] }, /written as text/],
    [{ messages: [reply({ content: "Done." })], steps: [{ toolCalls: [{}] }] }, /"toolCalls" outside its messages/],
    [
      {
        trajectory_format: "mini-swe-agent-1",
        messages: [reply({ content: "RUN ls" }), { role: "user", content: "a.txt" }],
      },
      /no command was found/,
    ],
    [{ items: [] }, /not a transcript/],
    [{ messages: [{ type: "system", uuid: "u" }] }, /no prompt, reply or tool call/],
    [{ type: "session_meta", payload: { id: "s1" } }, /no prompt, reply or tool call/],
    [{ type: "event_msg", payload: { type: "exec_command_end", call_id: "c" } }, /only in its events/],
    [{ messages: [{ id: "msg_1", time: {}, type: "teleport" }] }, /role "teleport"/],
  ])("gives no report where no call was read: %j", async (transcript, cause) => {
    expect(await run(JSON.stringify(transcript))).toMatchObject({
      reports: [],
      problems: [expect.stringMatching(cause)],
    });
  });

  it("includes calls with no results, or no name", async () => {
    const calls = openai(loop(9)).filter((message) => !("tool_call_id" in message));
    expect((await run(jsonl(calls))).reports[0]?.not_understood).toContain("no result was found for 9 of its 9");
    expect((await run(jsonl([reply({ tool_calls: [{ run: "ls" }] })]))).problems[0]).toContain("has no name");
  });

  it("includes a log with a broken line", async () => {
    const { reports } = await run(`${jsonl(claudeCode(loop(2)))}\n{"type": "assis`);
    expect(reports).toMatchObject([{ calls: 2, not_understood: expect.stringMatching(/^line 6: .*cut short/) }]);
  });

  it.each<[string, object[], number]>([
    [
      "a talk with no tool calls",
      [
        { role: "user", content: [{ type: "image_url", image_url: { url: "a.png" } }] },
        reply({ content: "Run this:\n```bash\nls\n```", tool_calls: [], function_call: null }),
        { role: "user", content: "Thanks." },
      ],
      0,
    ],
    ["talk about tool calls beside real ones", [...anthropic(loop(1)), reply({ content: "<tool_call> is a tag." })], 1],
    ["a run that ends before its result", openai(loop(1)).slice(0, -1), 1],
    ["a call that hung, and then an answer", [...openai(loop(1)).slice(0, -1), reply({ content: "It hung." })], 1],
    ["a result that is logged twice", [...openai(loop(2)), { role: "tool", tool_call_id: "c0", content: "a.txt" }], 2],
  ])("does not include %s", async (_, messages, calls) => {
    const tools = [{ type: "function", function: { name: "sh", parameters: { action: "a" } } }];
    const { reports, problems } = await run(JSON.stringify({ id: "x", messages, tools }));
    expect({ reports, problems }).toEqual({
      reports: [{ id: "x", stop: null, warnings: [], calls, calls_saved: 0 }],
      problems: [],
    });
  });
});
