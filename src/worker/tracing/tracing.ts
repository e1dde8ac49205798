// Spans by OpenTelemetry's GenAI conventions. They hold names and counts, and never a text that anyone wrote.
import { type Attributes, context, type Span, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { activityInfo } from "@temporalio/activity";
import type { Client } from "@temporalio/client";
import type { WorkflowInfo } from "@temporalio/workflow";
import type { Model } from "../../../activities/model/types.js";
import type { Tracer } from "../../../activities/worker/resources.js";
import type { Memos, ToolCall, Usage } from "../../core/stored/index.js";
import type { WorkflowClosing } from "../../core/tracing.js";
import type { AiSdkModel } from "../../settings/served.js";
import type { RunResult } from "../../tools/types.js";
import { Places, type SpanPlace } from "./places.js";
import type { Spans } from "./spans.js";

/** The conventions' names, where they differ from curfew's or the AI SDK's. */
const PROVIDERS = new Map([
  ["claude", "anthropic"],
  ["google", "gcp.gemini"],
  ["azure", "azure.ai.openai"],
  ["amazon-bedrock", "aws.bedrock"],
  ["mistral", "mistral_ai"],
  ["xai", "x_ai"],
]);

const FINISHES = { complete: "stop", length: "length", runaway: "length", filtered: "content_filter" };

export class Tracing implements Tracer {
  private readonly places: Places;
  /** The model that each session called here, for the session's own span. */
  private readonly models = new WeakMap<SpanPlace, Attributes>();
  private readonly pending = new Set<Promise<unknown>>();

  constructor(
    private readonly spans: Spans,
    client: () => Client,
    private readonly customModels?: ReadonlyMap<string, AiSdkModel>,
  ) {
    this.places = new Places(client);
  }

  model(model: Model): Model {
    const [, word = "", given = ""] = /^([^/]*)\/(.*)$/s.exec(model.id) ?? [];
    const custom = word === "custom" ? this.customModels?.get(given) : undefined;
    const [provider = word] = custom?.provider.split(".") ?? [];
    const name = custom?.modelId ?? given;
    const which = { "gen_ai.provider.name": PROVIDERS.get(provider) ?? provider, "gen_ai.request.model": name };
    const call: Model["call"] = (request) =>
      this.around("chat", name, { ...which, "gen_ai.request.stream": true }, async (span, place) => {
        this.models.set(place, which);
        const reply = await model.call(request);
        if (reply.kind === "failed") markFailed(span, reply.fault);
        else {
          const finish = reply.finish === "complete" && reply.message.calls[0] ? "tool_call" : FINISHES[reply.finish];
          span.setAttributes({ ...usageAttributes(reply.usage), "gen_ai.response.finish_reasons": [finish] });
        }
        return reply;
      });
    // The model's getters load the price table, so they are inherited and not copied.
    return Object.assign(Object.create(model) as Model, { call });
  }

  tool({ id, tool }: ToolCall, run: () => Promise<RunResult>): Promise<RunResult> {
    const attributes = { "gen_ai.tool.name": tool, "gen_ai.tool.call.id": id, "gen_ai.tool.type": "function" };
    return this.around("execute_tool", tool, attributes, async (span) => {
      const result = await run();
      if (result.denied || result.error) markFailed(span, result.denied ? "denied" : "tool_error");
      return result;
    });
  }

  /** Makes the span of a workflow that is closing. The workflow does not wait for it. */
  closing(info: WorkflowInfo, closing: WorkflowClosing): void {
    const endTime = new Date();
    const made = this.places.of(info).then((place) => {
      const { name, attributes } = describeWorkflow(info, closing);
      const span = this.spans.start(name, place, {
        startTime: place.startTime ?? info.startTime,
        attributes: { ...attributes, ...this.models.get(place), "curfew.id": info.workflowId },
      });
      const usage = closing.usage ?? memosOf(info).curfewSummary?.usage;
      if (usage) span.setAttributes(usageAttributes(usage));
      if (closing.error) markFailed(span, closing.error);
      span.end(endTime);
    });
    const settled: Promise<unknown> = made.catch(() => undefined).then(() => this.pending.delete(settled));
    this.pending.add(settled);
  }

  async close(): Promise<void> {
    await Promise.all(this.pending);
    await this.spans.close();
  }

  private async around<Result>(
    operation: "chat" | "execute_tool",
    subject: string,
    attributes: Attributes,
    work: (span: Span, place: SpanPlace) => Promise<Result>,
  ): Promise<Result> {
    const { workflowId = "", runId = "" } = activityInfo().workflowExecution ?? {};
    const place = await this.places.of({ workflowId, runId });
    const span = this.spans.start(
      `${operation} ${subject}`,
      { traceId: place.traceId, parentId: place.spanId },
      {
        kind: operation === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL,
        attributes: { "gen_ai.operation.name": operation, "gen_ai.conversation.id": workflowId, ...attributes },
      },
    );
    try {
      // So that the application's own spans, as for a tool's queries, lie under this one.
      return await context.with(trace.setSpan(context.active(), span), () => work(span, place));
    } catch (error) {
      markFailed(span, "aborted");
      throw error;
    } finally {
      span.end();
    }
  }
}

const memosOf = ({ memo = {} }: WorkflowInfo): Partial<Memos> => memo;

function describeWorkflow(info: WorkflowInfo, closing: WorkflowClosing): { name: string; attributes: Attributes } {
  const name = closing.name ?? memosOf(info).curfew?.node;
  const titled = (operation: string): string => (name ? `${operation} ${name}` : operation);
  if (info.workflowType === "curfewGroup") return { name: titled("group"), attributes: {} };
  if (info.workflowType === "curfewItem") return { name: titled("item"), attributes: {} };
  const [operation, own] =
    info.workflowType === "agentSession"
      ? ["invoke_agent", { "gen_ai.agent.name": name, "gen_ai.conversation.id": info.workflowId }]
      : ["invoke_workflow", { "gen_ai.workflow.name": name }];
  return { name: titled(operation), attributes: { "gen_ai.operation.name": operation, ...own } };
}

function usageAttributes(usage: Usage): Attributes {
  return {
    "gen_ai.usage.input_tokens": usage.input_tokens,
    "gen_ai.usage.output_tokens": usage.output_tokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
    "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
    "curfew.cost_usd": usage.cost_usd,
  };
}

/** With no description, since a message may quote a prompt or a result. */
function markFailed(span: Span, type: string): void {
  span.setAttribute("error.type", type).setStatus({ code: SpanStatusCode.ERROR });
}
