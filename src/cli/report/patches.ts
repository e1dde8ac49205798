// A change's diff, file by file.
import { parsePatch } from "diff";
import { attempt } from "../../core/errors.js";
import { clip, fairShare } from "../../core/text.js";
import { type Html, html } from "./markup.js";

const GENERATED =
  /(^|\/)(npm-shrinkwrap\.json|go\.sum)$|[.-]lock(b|file|\.json|\.yaml|\.hcl)?$|\.(min\.(m?js|css)|(m?js|css|ts)\.map|pb\.go)$|_pb2\.py$/;
/** 0.2.0 cut a whole diff in its middle, with this line. */
const OLD_CUT = /\n\[\d+ bytes left out\]\n/;
const LINE_KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

/** `lines` are the hunks or, for a file with none, what git's header says of it. */
export type Patch = { path: string; status: "new" | "deleted" | "changed"; lines: string };

export function patchesIn(diff = ""): Patch[] {
  const marked = diff.replace(OLD_CUT, "\n\\ The diff was cut here. What follows may be of a later file.\n");
  return marked.split(/\n(?=diff --git )/).flatMap((text) => {
    const [head = ""] = text.split(/\n(?=@@ |\\ )/, 1);
    const [file] = attempt(() => parsePatch(head.split("\n--- ")[0] ?? "")) ?? [];
    const status = (file?.isCreate && "new") || (file?.isDelete && "deleted") || "changed";
    const lines = text.slice(head.length + 1) || head.replace(/^(diff --git|index|---|\+{3}) .*\n?/gm, "");
    return text ? { path: file?.newFileName?.slice(2) ?? "", status, lines } : [];
  });
}

/** Each file is cut by itself, so that a long one hides no other. */
export function patchesAsHtml(patches: Patch[], room: number): Html[] {
  const lengths = patches.map(({ lines }) => lines.length);
  const share = Math.max(1, fairShare(lengths, room));
  return patches.map(({ path, status, lines }) => {
    const shown = lines.length > share ? `${clip(lines, share)}\n\\ The rest does not fit on this page.` : lines;
    // Lines of one kind share an element, which keeps a large page quick.
    const runs = [...shown.matchAll(/([^\n])[^\n]*(?:\n\1[^\n]*)*/g)];
    const generated = GENERATED.test(path);
    return html`<details class="patch"${!generated && " open"}><summary><code>${path}</code> <small>${status}${generated && ", generated"}</small></summary>
<div>${runs.map(([text, mark = ""]) => html`<pre class="${LINE_KINDS[mark]}">${text}</pre>`)}</div></details>`;
  });
}
