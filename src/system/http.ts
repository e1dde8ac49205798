// The one HTTP client: for models, MCP servers, the payload store and downloads. It is undici, which loads on first use.
import { BlockList, isIPv4 } from "node:net";
import type { Dispatcher, RequestInit as UndiciInit } from "undici";
import { getOrAdd, lazily } from "../core/cached.js";
import { CurfewError } from "../core/errors.js";

/** Callers set their own time limits. By default undici gives up on a server that is silent for five minutes. */
const PATIENT = { headersTimeout: 0, bodyTimeout: 0 };

/** Whether an entry of NO_PROXY covers `url`: `*`, a range of addresses, or a host and all below it, with any port. */
function covers(entry: string, url: URL): boolean {
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const [network = "", bits = ""] = entry.split("/");
  if (isIPv4(network) && /^([12]?\d|3[0-2])$/.test(bits)) {
    const range = new BlockList();
    range.addSubnet(network, Number(bits));
    return range.check(host);
  }
  const name = entry.toLowerCase().replace(/^\*?\./, "");
  const port = url.port || (url.protocol === "https:" ? 443 : 80);
  const spellings = [host, url.hostname, `${url.hostname}:${port}`];
  return name === "*" || spellings.some((each) => each === name || each.endsWith(`.${name}`));
}

/**
 * The proxy for `url`, by the variables as curl reads them. undici's own reading of them prints a warning, refuses a
 * proxy with no scheme, and takes no range or parent domain in NO_PROXY.
 */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const variable = (key: string) => (env[key.toLowerCase()] || env[key] || "").trim();
  const given = variable(name);
  const exceptions = variable("NO_PROXY").match(/[^\s,]+/g) ?? [];
  if (!given || exceptions.some((entry) => covers(entry, url))) return undefined;
  const proxy = given.includes("://") ? given : `http://${given}`;
  if (/^https?:/i.test(proxy) && URL.canParse(proxy)) return proxy;
  // The value is not shown, since it may hold a password.
  throw new CurfewError(`${name} must be the address of an HTTP proxy, such as http://proxy.example.com:3128.`);
}

export const loadHttp = async () => (await import("undici")).default;

/** Picks the route for each request that is sent, since a redirect may lead to a host that needs another. */
export const httpDispatcher = lazily(async (): Promise<Dispatcher> => {
  const { Agent, ProxyAgent } = await loadHttp();
  const proxies = new Map<string, Dispatcher>();
  // Most proxies open a tunnel only for HTTPS.
  const proxyAt = (uri: string) => getOrAdd(proxies, uri, () => new ProxyAgent({ uri, proxyTunnel: false }));
  return new Agent().compose((direct) => (given, handler) => {
    const uri = proxyFor(new URL(given.origin ?? ""));
    const options = { ...given, ...PATIENT };
    return uri ? proxyAt(uri).dispatch(options, handler) : direct(options, handler);
  });
});

/** The standard `fetch`, through the proxy if there is one, and with no time limit but the signal's. */
export async function httpFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const { fetch } = await loadHttp();
  // `fetch` would hide the reason why the proxy cannot be used.
  proxyFor(new URL(url));
  return (await fetch(url, { ...(init as UndiciInit), dispatcher: await httpDispatcher() })) as Response;
}

/** The body of a reply with a status of 2xx. Otherwise it throws the status, or the cause that `fetch` wraps. */
export async function fetchBody(url: string | URL, init: RequestInit): Promise<Buffer> {
  try {
    const response = await httpFetch(url, init);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    throw (error instanceof Error && error.cause) || error;
  }
}
