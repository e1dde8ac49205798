import { SEARCH_ATTRIBUTES } from "../search-attributes.js";
import { LOOPBACK } from "./ports.js";

const DYNAMIC_CONFIG: Record<string, number | boolean | string> = {
  "frontend.enableServerVersionCheck": false,
  "history.transferProcessorMaxPollRPS": 10_000,
  "system.enableActivityEagerExecution": true,
};

const PRAGMAS = { journal_mode: "WAL" };

export interface ServerSettings {
  port: number;
  /** Without it there is no Web UI. */
  uiPort?: number;
  /** A SQLite file. Without it everything is kept in memory. */
  database?: string;
}

const repeated = (flag: string, values: object, show: (value: unknown) => string = String) =>
  Object.entries(values).flatMap(([key, value]) => [flag, `${key}=${show(value)}`]);

/** The arguments of `temporal` that start a tuned server on loopback. */
export function serverArguments({ port, uiPort, database }: ServerSettings): string[] {
  return [
    ...["server", "start-dev", "--ip", LOOPBACK, "--port", String(port), "--log-level", "error"],
    ...(uiPort ? ["--ui-port", String(uiPort)] : ["--headless"]),
    ...(database ? ["--db-filename", database, ...repeated("--sqlite-pragma", PRAGMAS)] : []),
    ...repeated("--search-attribute", SEARCH_ATTRIBUTES),
    ...repeated("--dynamic-config-value", DYNAMIC_CONFIG, JSON.stringify),
  ];
}

/**
 * The server outlives the command that started it, so it gets none of that command's secrets, and nothing that would
 * point it at another server, a trace collector, a proxy or a debugger.
 */
export function serverEnvironment(): NodeJS.ProcessEnv {
  const unwanted = /^(TEMPORAL_|OTEL_|AWS_|NODE_OPTIONS$)|_PROXY$|KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL/i;
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !unwanted.test(name)));
}
