// An item's git worktree, as workflows and readers know it: by its branch. Only the worker knows where it is.
import { hash } from "./hash.js";

const LONGEST = 80;

/** `text` if it can be one part of a branch's name. Otherwise the like of it, with a hash that tells it from others. */
function refPart(text: string): string {
  const plain = text.replace(/[^\p{L}\p{N}_.-]+|\.{2,}/gu, "-").replace(/^[.-]+|(\.lock|[.-])+$/g, "");
  if (plain === text && text !== "" && new TextEncoder().encode(text).length <= LONGEST) return text;
  const head = [...plain].slice(0, 40).join("");
  return [head.replace(/[.-]+$/, ""), hash(text).slice(0, 8)].filter(Boolean).join("-");
}

/** The branch of each item with these keys. `within` is the keys of the items around their group. */
export function branchesOf(run: string, keys: string[], within: string[] = []): string[] {
  const seen = new Map<string, number>();
  return keys.map((key) => {
    // Some file systems, and so git on them, know no case.
    const folded = key.toLowerCase().normalize();
    const twin = (seen.get(folded) ?? 0) + 1;
    seen.set(folded, twin);
    return `curfew/${refPart(run)}/${refPart([...within, twin > 1 ? `${key} ${twin}` : key].join("/"))}`;
  });
}
