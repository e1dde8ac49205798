import { readFileSync } from "node:fs";

const FENCE = /((?:^ *<!--.*-->\n)*)^( *)```(\w*)\n([\s\S]*?)^\2```/gm;

/** The code blocks of a Markdown page. `noted` gives the texts of the `<!-- NAME: TEXT -->` comments above one. */
export function blocksOf(path: string) {
  const text = readFileSync(path, "utf8");
  return [...text.matchAll(FENCE)].map(({ 1: notes, 2: indent, 3: language, 4: code, index }) => ({
    language,
    code: code.replace(new RegExp(`^${indent}`, "gm"), ""),
    line: text.slice(0, index + notes.length).split("\n").length,
    fragment: notes.includes("<!-- fragment -->"),
    noted: (name: string) => [...notes.matchAll(new RegExp(`<!-- ${name}: (.*) -->`, "g"))].map(([, given]) => given),
  }));
}
