import { createRequire } from "node:module";
import { CurfewError } from "../core/errors.js";

/**
 * Throws if this process has loaded another version of Temporal's worker than ours. Two versions do not know each
 * other's classes, so every workflow task would fail. A worker does not tell a plugin its version, but each copy of the
 * SDK has loaded its own package.json.
 */
export function checkSdkVersion(): void {
  const require = createRequire(import.meta.url);
  const { version: ours } = require("@temporalio/worker/package.json") as { version: string };
  const loaded = Object.entries(require.cache).filter(([path]) => /@temporalio.worker.package\.json$/.test(path));
  const other = loaded.map(([, module]) => module?.exports.version).find((version) => version !== ours);
  if (other === undefined) return;
  const packages = ["worker", "workflow", "client", "activity"].map((name) => `@temporalio/${name}@${ours}`);
  throw new CurfewError(
    `curfew runs on Temporal's SDK ${ours}, and this worker has ${other}. Run: npm install --save-exact ${packages.join(" ")}`,
  );
}
