// The value in a file of `--input-file`.

import { messageOf } from "../core/errors.js";
import { inputValue, parseJson, type Value } from "../template/index.js";
import { templateValue } from "./compile/inputs.js";
import { WorkflowFileError } from "./diagnostic.js";
import { TreeReader } from "./read/reader.js";
import { type SourceFile, sourceOf } from "./read/source.js";
import { Diagnostics } from "./report.js";
import { type Tell, tableIn } from "./table.js";

/** How a JSON list of objects, lists or texts starts, and a list of lines such as "[T-1] Fix it" does not. */
const JSON_LIST = /^\s*\[\s*[[{"]/;

/**
 * By the file's extension: a table, JSON, JSON Lines or YAML. A spreadsheet's "Unicode text" is a table too, which has
 * tabs and is `utf16`. Any other file is a list of its lines, where a list is wanted.
 */
export function inputInFile(text: string, path: string, list: boolean, utf16 = false, tell?: Tell): Value {
  const [report, source] = [new Diagnostics(), sourceOf(path, path, text)];
  const isTable = /\.[ct]sv$/i.test(path) || (utf16 && /\.txt$/i.test(path) && /\S\t/.test(text));
  const value = report.attempt(() => (isTable ? tableIn(source, report, tell) : valueIn(source, list, report)));
  if (value !== undefined) return value;
  throw new WorkflowFileError(report.diagnostics([]));
}

function valueIn(source: SourceFile, list: boolean, report: Diagnostics): Value {
  const { path, text } = source;
  const json = (part: string, start: number): Value => {
    try {
      return parseJson(part);
    } catch (error) {
      const [words = "", character = "1"] = messageOf(error).split(/ at character (\d+)/);
      const offset = start + Math.min(Number(character) - 1, part.trimEnd().length);
      return report.abort({ source, offset }, words.replace(/\.?$/, "."));
    }
  };
  // An input is data and enters the history, so `${NAME}` in it stays as it is written.
  if (/\.ya?ml$/i.test(path)) return templateValue(new TreeReader({}, report).tree(source), "written");
  const lines = [...text.matchAll(/\S[^\n]*/g)];
  if (/\.(jsonl|ndjson)$/i.test(path)) return lines.map((line) => json(line[0].trimEnd(), line.index));
  if (/\.json$/i.test(path) || (list && JSON_LIST.test(text))) return json(text, 0);
  const value = inputValue(text);
  return list && !Array.isArray(value) ? lines.map(([line]) => line.trimEnd()) : value;
}
