// Temporal's client configuration: a profile of temporal.toml, under the TEMPORAL_ variables. Temporal's own package for
// it is not published at our SDK's version, and would bring a second copy of the SDK's core.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Metadata, TLSConfig } from "@temporalio/client";

/** A Temporal server, and how to be let in. */
export interface Target {
  address: string;
  namespace: string;
  tls?: TLSConfig | boolean | null;
  apiKey?: string;
  metadata?: Metadata;
}

type Table = Record<string, string | undefined>;
type Profile = Table & { tls?: Table; grpc_meta?: Record<string, string> };

/** The variables that start with `prefix`, by the rest of their names. A blank one counts as not set. */
function variables(prefix: string): Record<string, string> {
  const set = Object.entries(process.env).filter(([name, value]) => value && name.startsWith(prefix));
  return Object.fromEntries(set.map(([name, value = ""]) => [name.slice(prefix.length).toLowerCase(), value]));
}

function configFolder(): string {
  if (process.platform === "darwin") return join(homedir(), "Library", "Application Support");
  return (
    (process.platform === "win32" ? process.env.APPDATA : process.env.XDG_CONFIG_HOME) || join(homedir(), ".config")
  );
}

async function profileIn(path: string, name: string | undefined): Promise<Profile> {
  const file = existsSync(path) ? (await import("smol-toml")).parse(readFileSync(path, "utf8")) : {};
  const profile = (file.profile as Record<string, Profile> | undefined)?.[name ?? "default"];
  if (name && !profile) throw new Error(`${path} has no profile "${name}".`);
  return profile ?? {};
}

function tlsOf(settings: Table): TLSConfig {
  const [serverRootCACertificate, crt, key] = ["server_ca_cert", "client_cert", "client_key"].map((name) => {
    const [path, data] = [settings[`${name}_path`], settings[`${name}_data`]];
    if (path && data) throw new Error(`Give ${name}_path or ${name}_data, and not both.`);
    return path ? readFileSync(path) : data ? Buffer.from(data) : undefined;
  });
  return {
    serverNameOverride: settings.server_name,
    serverRootCACertificate,
    clientCertPair: crt && key && { crt, key },
  };
}

export async function readProfile(): Promise<Partial<Target>> {
  const env = variables("TEMPORAL_");
  const profile = await profileIn(env.config_file ?? join(configFolder(), "temporalio", "temporal.toml"), env.profile);
  const { address, namespace, api_key: apiKey }: Table = { ...(profile as Table), ...env };
  const tls = { ...profile.tls, ...variables("TEMPORAL_TLS_") };
  const off = env.tls ? !/^(1|true)$/.test(env.tls) : Boolean(profile.tls?.disabled);
  const on = env.tls || apiKey || profile.tls || Object.keys(tls).length > 0;
  const headers = Object.entries({ ...profile.grpc_meta, ...variables("TEMPORAL_GRPC_META_") });
  const metadata = Object.fromEntries(headers.map(([name, value]) => [name.toLowerCase().replaceAll("_", "-"), value]));
  return { address, namespace, apiKey, metadata, tls: on ? !off && tlsOf(tls) : undefined };
}
