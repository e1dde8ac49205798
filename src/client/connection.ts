// This file is on the way to every command's first request, so the SDK is loaded only once the server is starting.
import type { ClientInterceptors } from "@temporalio/client";
import { attachServer } from "../server/embedded.js";
import { isLoopback } from "../server/ports.js";
import { openStore, storeFor } from "../store/store.js";
import { homePath } from "../system/home.js";
import { configuredTarget, type ServerTarget } from "./profile.js";
import type { ServerOptions } from "./server-options.js";

export interface LinkOptions extends ServerOptions {
  interceptors?: ClientInterceptors;
  /** Told what a person would want to know, such as that Temporal is being installed. */
  notify?(message: string): void;
}

/** An open connection to a namespace. While it is open, the embedded server stays up. */
export type Link = Awaited<ReturnType<typeof openLink>> & {
  /** Aborts when somebody stops the embedded server. */
  stopped?: AbortSignal;
};

const loadSdk = () =>
  Promise.all([
    import("@temporalio/client"),
    import("./dial.js"),
    import("../store/driver.js"),
    import("./caller-trace.js"),
  ]);

/** Connects to exactly this server, whatever the configuration says. */
export async function openLink(target: ServerTarget, options: LinkOptions, ui?: string) {
  const { namespace, ...native } = target;
  const home = homePath(options.home);
  const blobs = await openStore(options.payloadStore, home);
  const [{ Client }, { dial }, { externalStorage }, { callerTrace }] = await loadSdk();
  const { connection, namespaceId } = await dial(target);
  const store = storeFor(blobs, connection.workflowService, namespace, namespaceId);
  const dataConverter = { payloadCodecs: options.payloadCodecs ?? [], externalStorage: externalStorage(store) };
  const local = !options.payloadStore && !process.env.CURFEW_PAYLOAD_STORE;
  const workflows = ui && `${ui.replace(/\/+$/, "")}/namespaces/${encodeURIComponent(namespace)}/workflows`;
  const theirs = options.interceptors?.workflow;
  const interceptors = { ...options.interceptors, workflow: [...(Array.isArray(theirs) ? theirs : []), callerTrace] };
  return {
    client: new Client({ connection, namespace, dataConverter, interceptors }),
    namespace,
    address: target.address,
    embedded: false,
    /** curfew's home folder, which may not exist yet: call `openHome` before writing there. */
    home,
    /** For a worker's `NativeConnection.connect`. On loopback, compressing costs time and saves none. */
    native: isLoopback(target.address) ? { ...native, grpcCompression: { codec: "none" as const } } : native,
    /** The client's data converter. A worker needs the same. */
    dataConverter,
    store,
    /** A warning for whoever starts work or a worker, if other hosts cannot be expected to reach the store. */
    unshared:
      local && !isLoopback(target.address)
        ? `The Temporal server is on another host, but large payloads go to ${blobs.location}, which only this one can read. If other hosts run workers or commands, give them all one CURFEW_PAYLOAD_STORE.`
        : undefined,
    /** The workflow's page in the Web UI, if we know where that is. */
    uiLink: (workflowId: string) => (workflows ? `${workflows}/${encodeURIComponent(workflowId)}` : undefined),
    close: () => connection.close(),
  };
}

/**
 * Connects to the configured server, or to the embedded one if none is configured. It never falls back.
 * `preload` is called if that has to be started, so that the wait can be put to use.
 */
export async function connect(options: LinkOptions = {}, preload?: () => Promise<unknown>): Promise<Link> {
  const target = await configuredTarget(options);
  if (target) return openLink(target, options, process.env.CURFEW_UI_URL);

  // A failure to load shows again in `openLink`.
  const meanwhile = () => Promise.allSettled([loadSdk().then(preload)]);
  const { home, notify } = options;
  const { server, stopped, release } = await attachServer({ home: homePath(home), notify, meanwhile });
  const opening = openLink({ address: server.address, namespace: "default" }, options, server.ui);
  opening.catch(release);
  const link = await opening;
  return { ...link, embedded: true, stopped, close: () => link.close().finally(release) };
}
