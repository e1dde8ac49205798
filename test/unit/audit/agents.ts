// Writes one run of shell commands as each agent would record it.

export interface Command {
  command: string;
  output: string;
  exit: number;
}

/** Gives a file's values, for a person's turn and the commands that follow it. */
export type Writer = (turns: Command[][]) => object[];

type Each = (command: Command, id: string, number: number) => object[];

function lines(turns: Command[][], person: (id: string) => object[], each: Each): object[] {
  let number = 0;
  return turns.flatMap((commands, turn) => [
    ...person(`u${turn}`),
    ...commands.flatMap((command) => each(command, `c${++number}`, number)),
  ]);
}

const user = () => [{ role: "user", content: "Go." }];
const args = ({ command }: Command) => JSON.stringify({ command });
const tagged = ({ exit, output }: Command) => `<returncode>${exit}</returncode>\n<output>\n${output}</output>`;

const aiSdk =
  (call: (command: Command) => object, result: (command: Command) => object): Writer =>
  (turns) =>
    lines(turns, user, (command, toolCallId) => [
      { role: "assistant", content: [{ type: "tool-call", toolCallId, toolName: "sh", ...call(command) }] },
      { role: "tool", content: [{ type: "tool-result", toolCallId, toolName: "sh", ...result(command) }] },
    ]);

const ui =
  (part: (command: Command, id: string) => object): Writer =>
  (turns) =>
    turns.flatMap((commands) => [
      { role: "user", parts: [{ type: "text", text: "Go." }] },
      {
        role: "assistant",
        parts: lines(
          [commands],
          () => [],
          (command, id) => [{ type: "step-start" }, part(command, id)],
        ),
      },
    ]);

const uiPart = ({ command, output, exit }: Command, toolCallId: string) => ({
  toolCallId,
  input: { command },
  ...(exit ? { state: "output-error", errorText: output } : { state: "output-available", output }),
});

const responses =
  (pair: Each): Writer =>
  (turns) =>
    lines(
      turns,
      () => [{ type: "message", role: "user", content: [{ type: "input_text", text: "Go." }] }],
      (command, id, number) => [
        { type: "reasoning", summary: [] },
        { type: "message", id: `m${id}`, role: "assistant", content: [{ type: "output_text", text: "Next." }] },
        ...pair(command, id, number),
        {
          type: "message",
          role: "user",
          content: [{ type: "input_text", text: "<environment_context></environment_context>" }],
        },
      ],
    );

const codexItems = responses((command, call_id, number) => [
  { type: "function_call", call_id, name: "exec_command", arguments: args(command) },
  {
    type: "function_call_output",
    call_id,
    output: `Chunk ID: ${"f".repeat(number)}\nWall time: 0.${number} seconds\nProcess exited with code ${command.exit}\nOriginal token count: 3\nOutput:\n${command.output}`,
  },
]);

const geminiResult = ({ output, exit }: Command, id: string | undefined, number: number) => {
  const text = `Output: ${output || "(empty)"}\n${exit ? `Exit Code: ${exit}\n` : ""}Process Group PGID: ${number}`;
  return [
    {
      functionResponse: { id, name: "sh", response: { output: `<untrusted_context>\n${text}\n</untrusted_context>` } },
    },
  ];
};
const geminiRecord = (command: Command, id: string, number: number) => ({
  id: `m${id}`,
  type: "gemini",
  content: "",
  toolCalls: [
    {
      id,
      name: "sh",
      args: { command: command.command },
      status: "success",
      result: geminiResult(command, id, number),
    },
  ],
});
const geminiUser = (id: string) => [{ id, type: "user", content: [{ text: "Go." }] }];
const geminiHeader = { sessionId: "s1", projectHash: "p" };

const opencodeParts = ({ command, output, exit }: Command, callID: string) =>
  [
    { type: "step-start" },
    { type: "text", text: "Next." },
    {
      type: "tool",
      callID,
      tool: "bash",
      state: { status: "completed", input: { command }, output, metadata: { exit } },
    },
    { type: "step-finish", reason: "stop" },
  ].map((part) => ({ ...part, messageID: `m${callID}` }));

const miniText = (turns: Command[][]) =>
  lines(
    turns,
    (id) => [{ role: "user", content: id === "u0" ? "Go." : "The user added a new task: more" }],
    (command) => [
      { role: "assistant", content: `THOUGHT: next.\n\n\`\`\`bash\n${command.command}\n\`\`\`` },
      { role: "user", content: tagged(command) },
    ],
  );
const miniUser = (id: string) => [
  { role: "user", content: "Go.", ...(id === "u0" ? {} : { extra: { interrupt_type: "UserNewTask" } }) },
];
const trajectory = (messages: object[]) => [{ info: {}, messages, trajectory_format: "mini-swe-agent-1.1" }];

export const WRITERS: Record<string, Writer> = {
  "AI SDK messages": aiSdk(
    ({ command }) => ({ input: { command } }),
    ({ output, exit }) => ({ output: { type: exit ? "error-text" : "text", value: output } }),
  ),
  "AI SDK messages with an exit code": aiSdk(
    ({ command }) => ({ input: { command } }),
    ({ output, exit }) => ({ output: { type: "json", value: { stdout: "", stderr: output, exitCode: exit } } }),
  ),
  "AI SDK 4 messages": aiSdk(
    ({ command }) => ({ args: { command } }),
    ({ output, exit }) => ({ result: output, isError: exit !== 0 }),
  ),
  "UI messages": ui((command, id) => ({ type: "tool-sh", ...uiPart(command, id) })),
  "UI messages with dynamic tools": ui((command, id) => ({
    type: "dynamic-tool",
    toolName: "sh",
    ...uiPart(command, id),
  })),
  "AI SDK 4 UI messages": ui(({ command, output, exit }, toolCallId) => ({
    type: "tool-invocation",
    toolInvocation: {
      state: "result",
      toolCallId,
      toolName: "sh",
      args: { command },
      result: { output, exitCode: exit },
    },
  })),
  "a Responses request": (turns) => [
    {
      input: responses((command, call_id, number) => [
        { type: "custom_tool_call", call_id, name: "sh", input: command.command },
        {
          type: "custom_tool_call_output",
          call_id,
          output: JSON.stringify({
            output: command.output,
            metadata: { exit_code: command.exit, duration_seconds: number },
          }),
        },
      ])(turns),
    },
  ],
  "Responses shell calls": responses(({ command, output, exit }, call_id) => [
    { type: "shell_call", call_id, action: { commands: [command] } },
    {
      type: "shell_call_output",
      call_id,
      output: [{ stdout: "", stderr: output, outcome: { type: "exit", exit_code: exit } }],
    },
  ]),
  "Responses local shell calls": responses(({ command, output, exit }, id) => [
    { type: "local_shell_call", id: `item${id}`, call_id: id, action: { type: "exec", command: command.split(" ") } },
    { type: "local_shell_call_output", id, output: `Exit code: ${exit}\nWall time: 1 seconds\nOutput:\n${output}` },
  ]),
  "a Codex rollout": (turns) => [
    { type: "session_meta", payload: { id: "s1" } },
    ...codexItems(turns).flatMap((payload) => [
      { type: "response_item", payload },
      { type: "event_msg", payload: { type: "token_count" } },
    ]),
  ],
  "an early Codex rollout": (turns) => [
    { id: "s1", timestamp: "t", instructions: null },
    { record_type: "state" },
    ...codexItems(turns),
  ],
  "codex exec": (turns) => [
    { type: "thread.started", thread_id: "s1" },
    { type: "error", message: "Reconnecting" },
    ...lines(
      turns,
      () => [{ type: "turn.started" }],
      ({ command, output, exit }, id) => {
        const item = { id, type: "command_execution", command };
        return [
          { type: "item.started", item: { ...item, status: "in_progress" } },
          {
            type: "item.completed",
            item: { ...item, aggregated_output: output, exit_code: exit, status: exit ? "failed" : "completed" },
          },
        ];
      },
    ),
    { type: "turn.completed", usage: {} },
  ],
  "a Gemini CLI session": (turns) => [
    { ...geminiHeader, messages: lines(turns, geminiUser, (...each) => [geminiRecord(...each)]) },
  ],
  "a Gemini CLI session in lines": (turns) => [
    geminiHeader,
    ...lines(turns, geminiUser, (command, id, number) => {
      const record = geminiRecord(command, id, number);
      const result = { id: `r${id}`, type: "user", content: geminiResult(command, id, number) };
      return [{ ...record, toolCalls: undefined }, record, record, result, { $set: { messages: [record, result] } }];
    }),
  ],
  "a Gemini CLI checkpoint": (turns) => [
    {
      history: lines(
        turns,
        () => [{ role: "user", parts: [{ text: "Go." }] }],
        (command, _, number) => [
          { role: "model", parts: [{ functionCall: { name: "sh", args: { command: command.command } } }] },
          { role: "user", parts: geminiResult(command, `made-up-${number}`, number) },
        ],
      ),
    },
  ],
  "Gemini CLI events": (turns) => [
    { type: "init", session_id: "s1" },
    ...lines(
      turns,
      () => [{ type: "message", role: "user", content: "Go." }],
      ({ command, output, exit }, tool_id) => [
        ...["Ne", "xt."].map((content) => ({ type: "message", role: "assistant", content, delta: true })),
        { type: "tool_use", tool_id, tool_name: "sh", parameters: { command } },
        {
          type: "tool_result",
          tool_id,
          ...(exit ? { status: "error", error: { message: output } } : { status: "success", output }),
        },
      ],
    ),
    { type: "result", status: "success", stats: { tool_calls: 1 } },
  ],
  "an opencode export": (turns) => [
    {
      info: { id: "s1" },
      messages: lines(
        turns,
        () => [{ info: { role: "user" }, parts: [{ type: "text", text: "Go." }] }],
        (command, id) => [
          { info: { role: "assistant" }, parts: opencodeParts(command, id) },
          { info: { role: "user" }, parts: [{ type: "text", text: "Continue.", synthetic: true }] },
        ],
      ),
    },
  ],
  "opencode events": (turns) =>
    lines(
      turns,
      (id) => (id === "u0" ? [] : [{ type: "step-start" }, { type: "step-finish", reason: "stop" }]),
      opencodeParts,
    ).map((part) => ({ type: "event", sessionID: "s1", part })),
  "mini-swe-agent 1": (turns) => trajectory(miniText(turns)),
  "mini-swe-agent's bare messages": (turns) => [miniText(turns)],
  "mini-swe-agent 2": (turns) =>
    trajectory([
      ...lines(turns, miniUser, (command, id) => [
        {
          role: "assistant",
          tool_calls: [{ id, function: { name: "bash", arguments: args(command) } }],
          extra: { actions: [{ command: command.command, tool_call_id: id }] },
        },
        { role: "tool", tool_call_id: id, content: command.output, extra: { returncode: command.exit } },
      ]),
      { role: "exit", content: "" },
    ]),
  "mini-swe-agent 2 on Responses": (turns) =>
    trajectory(
      lines(turns, miniUser, (command, call_id) => [
        { object: "response", output: [{ type: "function_call", call_id, name: "bash", arguments: args(command) }] },
        { type: "function_call_output", call_id, output: tagged(command) },
      ]),
    ),
};
