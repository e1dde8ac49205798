/** A `SpanExporter` of OpenTelemetry's SDK 2. It is described by its shape, so that no types need be installed. */
export interface SpanExporter {
  export(spans: never, done: never): void;
  shutdown(): Promise<void>;
}

/** `true` exports over OTLP, as the `OTEL_EXPORTER_OTLP_*` variables say. */
export type TracingSetting = boolean | { exporter: SpanExporter };
