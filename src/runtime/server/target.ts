import type { Metadata, TLSConfig } from "@temporalio/client";
import { CurfewError } from "../../core/errors.js";
import { messageOf } from "../../core/text.js";

/** A Temporal server, and how to be let in. */
export interface Target {
  address: string;
  namespace: string;
  tls?: TLSConfig | boolean | null;
  apiKey?: string;
  metadata?: Metadata;
}

async function clientConfiguration() {
  const { loadClientConnectConfig } = await import("@temporalio/envconfig");
  // `TEMPORAL_ADDRESS=` in a shell or a compose file means that it is not set.
  const variables = Object.entries(process.env).filter((entry): entry is [string, string] => Boolean(entry[1]));
  try {
    return loadClientConnectConfig({ overrideEnvVars: Object.fromEntries(variables) });
  } catch (error) {
    // The parser's later lines quote the file, which may hold an API key.
    const [cause] = messageOf(error).split("\n");
    throw new CurfewError(
      `Cannot read Temporal's client configuration (temporal.toml and the TEMPORAL_ variables): ${cause}`,
    );
  }
}

/** The server that the options or Temporal's client configuration name. Undefined means the embedded one. */
export async function configuredTarget(options: Partial<Target>): Promise<Target | undefined> {
  const { connectionOptions: configured, namespace: configuredNamespace } = await clientConfiguration();
  const address = options.address || configured.address;
  const namespace = options.namespace || configuredNamespace || "default";
  const apiKey = options.apiKey || configured.apiKey;
  const tls = options.tls ?? configured.tls;
  if (address) return { address, namespace, tls, apiKey, metadata: configured.metadata };

  // Whoever set one of these has a server in mind, and would not expect the run to land elsewhere.
  const stray =
    (apiKey && "An API key") || (tls && "TLS") || (namespace !== "default" && `The namespace "${namespace}"`);
  if (!stray) return undefined;
  throw new CurfewError(
    `${stray} is set for Temporal, but no address is. ` +
      "Give --address or TEMPORAL_ADDRESS, or remove the setting to use the embedded server.",
  );
}
