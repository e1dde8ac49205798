import { type OperateFlags, operate } from "../inspect/link.js";
import { reportAsMarkdown } from "../report/markdown.js";

export function report(id: string, flags: OperateFlags): Promise<number> {
  return operate(flags, (watch, { client }) => watch.reportOf(client, id), reportAsMarkdown);
}
