// `curfew/worker`: curfew's activities on an application's own Temporal worker.
export { type PayloadStoreOptions, payloadStore } from "./library/payload-store.js";
export { curfewPlugin } from "./worker/plugin.js";
