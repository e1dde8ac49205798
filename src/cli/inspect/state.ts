import { duration } from "../../core/text.js";
import type { Listed, State } from "../../runtime/watch/index.js";
import { safe } from "../../system/safe.js";
import { paint, type Style } from "../terminal.js";
import { cell } from "../view/words.js";

const STYLES: Record<State, Style> = {
  running: "cyan",
  waiting: "yellow",
  completed: "green",
  stopped: "red",
  failed: "red",
  cancelled: "dim",
};

/** These commands' results go to standard output. */
export const styled = (style: Style, text: string): string => paint(style, text, process.stdout);

/** Someone else's text, made safe, with each line indented. */
export const indented = (text: string, by = "  "): string =>
  safe(text)
    .trimEnd()
    .replace(/^(?=.)/gm, by);

export function stateWords({ state, reason }: Pick<Listed, "state" | "reason">): string {
  const words = state === "waiting" ? "waiting for a person" : state;
  return styled(STYLES[state], reason ? `${words}: ${cell(reason, 40)}` : words);
}

export const since = (time: string, end: string | null = null): string =>
  duration((end ? Date.parse(end) : Date.now()) - Date.parse(time));
