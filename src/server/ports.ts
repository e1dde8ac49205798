import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { succeeds } from "../system/wait.js";

export const LOOPBACK = "127.0.0.1";

async function bind(port: number): Promise<number> {
  const probe = createServer((visitor) => visitor.destroy());
  await once(probe.listen(port, LOOPBACK), "listening");
  const bound = (probe.address() as AddressInfo).port;
  // Linux draws ports at random, and may draw this one again before its server has it. A connection that our end has
  // closed lingers for a minute, and keeps the port out of the draw, though not from a listener that names it.
  if (port === 0 && process.platform === "linux") await once(connect(bound, LOOPBACK).resume(), "close");
  await once(probe.close(), "close");
  return bound;
}

export const isFree = (port: number): Promise<boolean> => succeeds(bind(port));

/** The first of the `wanted` loopback ports that is free, or else one that the system will offer nobody else for now. */
export async function freePort(...wanted: (number | undefined)[]): Promise<number> {
  for (const port of wanted) if (port && (await isFree(port))) return port;
  return bind(0);
}

/** Whether `address`, a host with or without a port, is this machine's own. */
export function isLoopback(address: string): boolean {
  return /^(127\.0\.0\.1|localhost|\[::1\])(:|$)/.test(address);
}
