// Which levels of reasoning effort a model has. The providers publish no list to ask, so names decide.
import { EFFORTS, type Effort } from "../../src/core/plan.js";

const THREE: readonly Effort[] = ["low", "medium", "high"];

/** Orders versions: 5.10 comes after 5.2. Unknown if `pattern`, which captures major and minor, does not match. */
function versionOf(name: string, pattern: RegExp): number | undefined {
  const match = pattern.exec(name);
  return match ? Number(match[1]) * 100 + Number(match[2] ?? 0) : undefined;
}

/** Whether `name` is one of OpenAI's reasoning models. */
export function openAiReasons(name: string): boolean {
  return /^(o\d|codex|gpt-([5-9]|[1-2]\d)\b(?!-chat))/.test(name);
}

export function openAiLevels(name: string): readonly Effort[] {
  if (/^(gpt-[34]|gpt-5-chat|chatgpt)/.test(name)) return [];
  if (name.startsWith("gpt-5-pro")) return ["high"];
  const version = versionOf(name, /^gpt-(\d+)(?:\.(\d+))?/) ?? 0;
  if (version >= 506) return EFFORTS;
  return version >= 502 || name.includes("codex-max") ? [...THREE, "xhigh"] : THREE;
}

const claudeVersion = (name: string) => versionOf(name, /claude-(?:[a-z]+-)?(\d+)(?:[-.](\d{1,2})(?!\d))?/);

/** Whether the model is told a level. Earlier ones, and other makers' behind the same format, are given a budget. */
export function claudeAdapts(name: string): boolean {
  return name.includes("claude") && (claudeVersion(name) ?? Infinity) >= 406;
}

/** Whether the model refuses earlier thinking once anything before it has changed, as it does in a compaction. */
export function claudeBindsThinking(name: string): boolean {
  return (claudeVersion(name) ?? 0) >= 501;
}

export function claudeLevels(name: string): readonly Effort[] {
  const version = claudeVersion(name) ?? Infinity;
  if (version < 307) return [];
  return version === 406 ? [...THREE, "max"] : EFFORTS;
}

const geminiVersion = (name: string) => versionOf(name, /gemini-(\d+)(?:\.(\d+))?/) ?? Infinity;

/** Whether the model is told a level. Earlier ones are given a budget. */
export function geminiHasLevels(name: string): boolean {
  return geminiVersion(name) >= 300;
}

export function geminiLevels(name: string): readonly Effort[] {
  if (geminiVersion(name) < 205 || name.includes("gemma")) return [];
  return name.includes("gemini-3-pro") ? ["low", "high"] : THREE;
}

/** Returns what to send for a level: the nearest of `levels`, the lower of two as near. */
export function effortFitter(id: string, levels: readonly Effort[], warn: (message: string) => void) {
  return (effort: Effort): Effort | undefined => {
    const distance = (level: Effort) => Math.abs(EFFORTS.indexOf(level) - EFFORTS.indexOf(effort));
    const [nearest] = levels.toSorted((a, b) => distance(a) - distance(b));
    if (nearest !== effort) {
      warn(`${id} has no reasoning effort "${effort}", so ${nearest ? `"${nearest}" is used` : "none is sent"}.`);
    }
    return nearest;
  };
}
