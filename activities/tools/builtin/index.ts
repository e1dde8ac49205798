import type { BuiltinGroup } from "../../../src/core/builtin-tools.js";
import type { RunnableTool } from "../../../src/tools/types.js";
import type { BuiltinOptions, BuiltinTool } from "./builtin.js";
import { readFile } from "./read.js";
import { listFiles, searchFiles } from "./search.js";
import { shell } from "./shell.js";
import { editFile, writeFile } from "./write.js";

const GROUPS: Record<BuiltinGroup, BuiltinTool[]> = {
  read: [readFile, listFiles, searchFiles],
  write: [writeFile, editFile],
  shell: [shell],
  // A sub-agent is a child workflow, which only the session can start.
  delegate: [],
};

/** Cheap enough to call on every turn. */
export function builtinTools(groups: readonly BuiltinGroup[], options: BuiltinOptions): RunnableTool[] {
  return [...new Set(groups)].flatMap((group) => GROUPS[group].map((make) => make(options)));
}
