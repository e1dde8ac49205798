import { setMaxListeners } from "node:events";
import { Connection, defaultGrpcRetryOptions, isGrpcServiceError, makeGrpcRetryInterceptor } from "@temporalio/client";
import { CurfewError, messageOf } from "../core/errors.js";
import { oneLine } from "../core/text.js";
import { isLoopback } from "../server/ports.js";
import { GRPC } from "../system/outage.js";
import type { ServerTarget } from "./profile.js";

const GREETING_MS = 8000;
/** About a second of retries: enough for a blip, and short for someone who mistyped the address. */
const GREETING_ATTEMPTS = 4;

const CHANNEL = {
  // A page of history can pass gRPC's default of 4 MB.
  "grpc.max_receive_message_length": 256 * 2 ** 20,
  // By default the pause between attempts grows to two minutes, far longer than a server takes to restart.
  "grpc.initial_reconnect_backoff_ms": 200,
  "grpc.max_reconnect_backoff_ms": 2000,
};

function explain(error: unknown, { address, namespace, tls, apiKey }: ServerTarget): string {
  if (!isGrpcServiceError(error)) return `Cannot connect to the Temporal server at ${address}: ${messageOf(error)}`;
  const details = oneLine(
    error.details.replace(/^No connection established\. Last error: (Error: )?|\.? *Resolution note:.*/gs, ""),
    300,
  );
  if (error.code === GRPC.notFound) {
    const advice = "Set TEMPORAL_NAMESPACE to one that it has, or make it with `temporal operator namespace create`.";
    return `The Temporal server at ${address} has no namespace "${namespace}". ${advice}`;
  }
  if (error.code === GRPC.permissionDenied || error.code === GRPC.unauthenticated) {
    const advice = "Check TEMPORAL_NAMESPACE, and TEMPORAL_API_KEY or the client certificate.";
    return `The Temporal server at ${address} refused access to the namespace "${namespace}" (${details}). ${advice}`;
  }
  const advice = "Check that it is running, and that the address and the TLS settings are right.";
  const how = (tls ?? apiKey) ? "over" : "without";
  return `Cannot reach the Temporal server at ${address} ${how} TLS (${details}). ${advice}`;
}

/**
 * The SDK leaves a listener, which holds the request, on an abort signal for as long as that lives. Over a night of
 * following a run that is a leak, so each request gets a signal of its own.
 */
function releaseAbortListeners({ workflowService: service, callContextStorage: contexts }: Connection): void {
  const releasing = (send: (...args: unknown[]) => unknown, args: unknown[]): unknown => {
    const context = contexts.getStore();
    const shared = context?.abortSignal;
    if (!shared) return send(...args);
    const own = new AbortController();
    const abort = () => own.abort();
    setMaxListeners(0, shared);
    shared.addEventListener("abort", abort);
    const reply = contexts.run({ ...context, abortSignal: own.signal }, async () => send(...args));
    return reply.finally(() => shared.removeEventListener("abort", abort));
  };
  for (const [name, send] of Object.entries(service))
    if (typeof send === "function") Object.assign(service, { [name]: (...args: unknown[]) => releasing(send, args) });
}

/** Connects with a single call, which proves the address, the credentials and the namespace at once. */
export async function dial(target: ServerTarget): Promise<{ connection: Connection; namespaceId: string }> {
  const { namespace, ...options } = target;
  const usual = defaultGrpcRetryOptions();
  let greeted = false;
  const retries = makeGrpcRetryInterceptor({
    ...usual,
    retryableDecider: (attempt, status) =>
      (greeted || attempt < GREETING_ATTEMPTS) && usual.retryableDecider(attempt, status),
  });
  let opened: Connection | undefined;
  try {
    // The SDK writes into the metadata that it is given.
    const metadata = { ...options.metadata };
    // gRPC would send even the embedded server's calls to a proxy that the environment names.
    const channelArgs = { ...CHANNEL, "grpc.enable_http_proxy": isLoopback(target.address) ? 0 : 1 };
    const connection = Connection.lazy({ ...options, metadata, channelArgs, interceptors: [retries] });
    opened = connection;
    releaseAbortListeners(connection);
    const { namespaceInfo } = await connection.withDeadline(Date.now() + GREETING_MS, () =>
      connection.workflowService.describeNamespace({ namespace }),
    );
    greeted = true;
    return { connection, namespaceId: namespaceInfo?.id || namespace };
  } catch (error) {
    await opened?.close();
    throw new CurfewError(explain(error, target), { cause: error });
  }
}
