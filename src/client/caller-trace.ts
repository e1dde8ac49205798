import type { WorkflowClientInterceptor } from "@temporalio/client";
import { defaultPayloadConverter } from "@temporalio/common";
import { TRACE_HEADER } from "../core/tracing.js";

/** Where OpenTelemetry's API keeps what an application has set up. Without that, no span is active. */
const REGISTERED = Symbol.for("opentelemetry.js.api.1");

/** Names the caller's active span in a workflow's start, unless an interceptor has. No codec sees it, so it has no baggage. */
export const callerTrace: WorkflowClientInterceptor = {
  async startWithDetails(input, next) {
    if (!(REGISTERED in globalThis)) return next(input);
    const { context, isSpanContextValid, trace } = await import("@opentelemetry/api");
    const span = trace.getSpanContext(context.active());
    if (!span || !isSpanContextValid(span)) return next(input);
    const traceparent = `00-${span.traceId}-${span.spanId}-0${span.traceFlags & 1}`;
    const own = { [TRACE_HEADER]: defaultPayloadConverter.toPayload({ traceparent }) };
    return next({ ...input, headers: { ...own, ...input.headers } });
  },
};
