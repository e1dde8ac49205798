// Replies in each provider's own format: some thinking, the text "Looking." and one call.

export function claudeStream(stop_reason = "tool_use"): object[] {
  const usage = {
    input_tokens: 100,
    cache_read_input_tokens: 1000,
    cache_creation_input_tokens: 200,
    output_tokens: 1,
  };
  const block = (index: number, content_block: object, ...deltas: object[]) => [
    { type: "content_block_start", index, content_block },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
  const message = { id: "msg_1", type: "message", role: "assistant", model: "claude", content: [], usage };
  return [
    { type: "message_start", message },
    ...block(
      0,
      { type: "thinking", thinking: "", signature: "" },
      { type: "thinking_delta", thinking: "Hmm." },
      { type: "signature_delta", signature: "SIGNED" },
    ),
    ...block(1, { type: "redacted_thinking", data: "HIDDEN" }),
    ...block(2, { type: "text", text: "" }, { type: "text_delta", text: "Looking." }),
    ...block(
      3,
      { type: "tool_use", id: "toolu_1", name: "find", input: {} },
      { type: "input_json_delta", partial_json: '{"id":"7"}' },
    ),
    { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 50 } },
    { type: "message_stop" },
  ];
}

export function responsesStream(cutBy?: string): object[] {
  const reasoning = { type: "reasoning", id: "rs_1", encrypted_content: "SIGNED", summary: [] };
  const message = { type: "message", id: "msg_1", role: "assistant" };
  const call = { type: "function_call", id: "fc_1", call_id: "call_1", name: "find", status: "completed" };
  const usage = { input_tokens: 1300, input_tokens_details: { cached_tokens: 1000 }, output_tokens: 50 };
  return [
    { type: "response.created", response: { id: "resp_1", created_at: 1, model: "gpt" } },
    { type: "response.output_item.added", output_index: 0, item: { ...reasoning, encrypted_content: "EARLY" } },
    { type: "response.output_item.done", output_index: 0, item: reasoning },
    { type: "response.output_item.added", output_index: 1, item: message },
    { type: "response.output_text.delta", output_index: 1, item_id: "msg_1", delta: "Looking." },
    { type: "response.output_item.done", output_index: 1, item: message },
    { type: "response.output_item.added", output_index: 2, item: { ...call, arguments: "" } },
    { type: "response.output_item.done", output_index: 2, item: { ...call, arguments: '{"id":"7"}' } },
    cutBy
      ? { type: "response.incomplete", response: { usage, incomplete_details: { reason: cutBy } } }
      : { type: "response.completed", response: { usage } },
  ];
}

export function geminiStream(finishReason = "STOP"): object[] {
  const usageMetadata = {
    promptTokenCount: 1300,
    cachedContentTokenCount: 1000,
    candidatesTokenCount: 20,
    thoughtsTokenCount: 30,
  };
  const chunk = (part: object, rest = {}) => ({
    candidates: [{ content: { role: "model", parts: [part] }, ...rest }],
    usageMetadata,
  });
  return [
    chunk({ text: "Looking." }),
    chunk({ functionCall: { name: "find", args: { id: "7" } }, thoughtSignature: "SIGNED" }),
    chunk({ text: "" }, { finishReason }),
  ];
}

export function chatChunk(delta: object, finish_reason: string | null = null): object {
  return { choices: [{ index: 0, delta, finish_reason }] };
}

export function chatStream(reason = "tool_calls"): object[] {
  const usage = { prompt_tokens: 1300, prompt_tokens_details: { cached_tokens: 1000 }, completion_tokens: 50 };
  return [
    chatChunk({ reasoning_content: "SIG" }),
    chatChunk({ reasoning_content: "NED" }),
    chatChunk({ content: "Looking." }),
    chatChunk({ tool_calls: [{ index: 0, id: "call_1", function: { name: "find", arguments: '{"id"' } }] }),
    chatChunk({ tool_calls: [{ index: 0, function: { arguments: ':"7"}' } }] }),
    { ...chatChunk({}, reason), usage },
  ];
}
