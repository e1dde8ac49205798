import type { WireReply } from "./connection.js";

/** Servers have few words for a reply that is whole and many for one that is not, so only these count as whole. */
const COMPLETE =
  /^(stop(ped|_?sequence|_?word)?|eos(_token)?|end(_?turn|_of_text)?|tool[_-]?(calls?|use)|function_call|completed?|finish(ed)?|done|normal|success|null|none|)$/i;
const FILTERED = /content[_-]?filter|refusal|safety|sensitive|recitation|prohibited|blocklist|spii|guardrail/i;

/** What a provider's reason for ending a reply means, in any format. */
export function finishOf(reason: string): Pick<WireReply, "finish" | "reason"> {
  if (COMPLETE.test(reason)) return { finish: "complete" };
  if (/context|model_length/i.test(reason)) return { finish: "overflow", reason };
  if (/length|max_(output_)?tokens/i.test(reason)) return { finish: "length" };
  return { finish: FILTERED.test(reason) ? "filtered" : "abandoned", reason };
}
