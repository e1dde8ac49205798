// Follows the logs that an agent writes. The protocol leaves out sub-agents' model calls, and the logs have them all.
import { closeSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Logged, Quirks } from "../../src/agents/quirks.js";
import { attempt } from "../../src/core/errors.js";
import { fieldsIn, textIn, tryParseJson } from "../../src/core/json.js";

export class Logs {
  /** Files, and folders of them. They need not be there yet. */
  readonly places = new Set<string>();
  private readonly files = new Map<string, { offset: number; model?: unknown }>();
  /** What was logged before this has been counted by an earlier session, or an earlier worker. */
  private readonly since = Date.now();

  constructor(private readonly useIn: NonNullable<Quirks["useIn"]>) {}

  /** The model calls and the results in the lines that have been added. */
  *read(): Iterable<Logged & { path: string }> {
    const within = (place: string) => readdirSync(place, { recursive: true }).map((name) => join(place, `${name}`));
    const paths = [...this.places].flatMap((place) => attempt(() => within(place)) ?? place);
    for (const path of paths.filter((each) => each.endsWith(".jsonl"))) {
      const file = this.files.get(path) ?? { offset: 0 };
      this.files.set(path, file);
      for (const line of attempt(() => newLines(path, file)) ?? []) {
        const record = fieldsIn(tryParseJson(line));
        const use = this.useIn(record);
        file.model = use.model ?? file.model;
        if ((use.id ?? use.result) && Date.parse(textIn(record.timestamp)) >= this.since)
          yield { ...use, path, model: file.model };
      }
    }
  }
}

function newLines(path: string, file: { offset: number }): string[] {
  const added = Buffer.alloc(Math.max(0, statSync(path).size - file.offset));
  if (added.length === 0) return [];
  const descriptor = openSync(path, "r");
  readSync(descriptor, added, 0, added.length, file.offset);
  closeSync(descriptor);
  const whole = added.lastIndexOf("\n") + 1;
  file.offset += whole;
  return added.toString("utf8", 0, whole).split("\n");
}
