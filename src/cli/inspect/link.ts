import { connect, type Link } from "../../runtime/connection.js";
import { EXIT } from "../exit.js";
import type { ConnectFlags } from "../flags.js";
import { printJson, say } from "../terminal.js";

export interface OperateFlags extends ConnectFlags {
  json?: boolean;
}

type Watch = typeof import("../../runtime/watch/index.js");

/** Connects, does `work`, and prints its result: as JSON, or as `describe` words it. */
export async function operate<Result>(
  { address, namespace, json }: OperateFlags,
  work: (watch: Watch, link: Link) => Promise<Result>,
  describe: (result: Result, link: Link) => string,
): Promise<number> {
  const link = await connect({ address, namespace, notify: say });
  try {
    const result = await work(await import("../../runtime/watch/index.js"), link);
    const text = json ? undefined : describe(result, link);
    if (text === undefined) printJson(result);
    else if (text) process.stdout.write(`${text}\n`);
    return EXIT.done;
  } finally {
    await link.close();
  }
}
