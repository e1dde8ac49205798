import { ROOT_CONTEXT, type Span, type SpanOptions, TraceFlags, trace } from "@opentelemetry/api";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, RandomIdGenerator, type SpanExporter, TracerProvider } from "@opentelemetry/sdk-trace";
import { messageOf } from "../../core/errors.js";
import { oneLine } from "../../core/text.js";
import { settlesWithin } from "../../system/wait.js";
import type { SpanExporter as GivenExporter } from "../options.js";
import type { SpanPlace } from "./places.js";

/** How long a collector that is down may hold up a worker's end. */
const FLUSH_MS = 4000;

/** With no `spanId`, the span gets a random one. */
type SpanIds = Pick<SpanPlace, "traceId" | "parentId"> & { spanId?: string };

export type Spans = Awaited<ReturnType<typeof openSpans>>;

/** The provider is curfew's own, since only a provider can choose a span's id. The application's is left alone. */
export async function openSpans(given: GivenExporter | undefined, warn: (message: string) => void) {
  let warned = false;
  const lost = (why: string): void => {
    if (!warned) warn(`Spans could not be exported: ${oneLine(why, 300)}`);
    warned = true;
  };
  const target = (given as SpanExporter | undefined) ?? (await otlpExporter(warn));
  const exporter: SpanExporter = {
    export: (spans, done) =>
      target.export(spans, (result) => {
        if (result.error) lost(messageOf(result.error));
        done(result);
      }),
    // An exporter that the application gave may serve its own spans too.
    shutdown: async () => (given ? undefined : target.shutdown()),
  };
  const random = new RandomIdGenerator();
  let wanted: SpanIds = { traceId: "" };
  const provider = new TracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ "service.name": "curfew" }))
      .merge(detectResources({ detectors: [envDetector] })),
    idGenerator: {
      generateTraceId: () => wanted.traceId,
      generateSpanId: () => wanted.spanId ?? random.generateSpanId(),
    },
    spanProcessors: [new BatchSpanProcessor({ exporter, maxQueueSize: 20_000 })],
  });
  const tracer = provider.getTracer("curfew");
  return {
    start(name: string, ids: SpanIds, options: SpanOptions): Span {
      wanted = ids;
      const { traceId, parentId: spanId } = ids;
      const parent = spanId && trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags: TraceFlags.SAMPLED });
      return tracer.startSpan(name, options, parent || ROOT_CONTEXT);
    },
    async close() {
      const flushed = provider.shutdown().catch((error) => lost(messageOf(error)));
      if (!(await settlesWithin(flushed, FLUSH_MS))) lost("the collector did not answer.");
    },
  };
}

async function otlpExporter(warn: (message: string) => void): Promise<SpanExporter> {
  const { env } = process;
  const protocol = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL || "http/protobuf";
  if (protocol !== "http/protobuf") warn(`Spans are exported as http/protobuf, and not as ${oneLine(protocol, 40)}.`);
  const { OTLPTraceExporter } = await import("@opentelemetry/exporter-trace-otlp-proto");
  // The exporter's retries would otherwise keep the process alive for 10 s.
  const timed = env.OTEL_EXPORTER_OTLP_TRACES_TIMEOUT || env.OTEL_EXPORTER_OTLP_TIMEOUT;
  return new OTLPTraceExporter(timed ? {} : { timeoutMillis: FLUSH_MS - 1000 });
}
