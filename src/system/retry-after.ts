// How long a server asks its caller to wait: in a header, or in words.

const HOUR_MS = 3600_000;
const UNITS = Object.entries({ "ms|milli": 1, s: 1000, m: 60_000, h: HOUR_MS, d: 24 * HOUR_MS });

/** A wait that is already over counts as none, so that the caller's own back-off applies. */
export function askedWaitMs(headers: Record<string, unknown>, text = "", now = Date.now()): number | undefined {
  const after = String(headers["retry-after"] ?? "");
  const candidates = [
    Number(headers["retry-after-ms"] ?? headers["x-ms-retry-after-ms"]),
    Number.isNaN(Number(after)) ? Date.parse(after) - now : Number(after) * 1000,
    msIn(/(?:"retryDelay":\s*"|(?:try again|retry|resets?) (?:in|after) )((?:[\d.]+ ?[a-z]+ ?){1,3})/i.exec(text)?.[1]),
    Number(/"resets_in_seconds":\s*(\d+)/.exec(text)?.[1]) * 1000,
    Number(/(?:resets_?at\W+|\|)(\d{10})\b/i.exec(text)?.[1]) * 1000 - now,
    Date.parse(/regain access on ([\d-]{10} at [\d:]{5} UTC)/.exec(text)?.[1]?.replace("at ", "") ?? "") - now,
    timeOfDayIn(text, now) - now,
  ];
  const wait = candidates.find((ms) => Number.isFinite(ms) && ms > 0);
  return wait === undefined ? undefined : Math.ceil(wait);
}

/** A wait in words, such as `20s`, `1h2m3.5s` or `5 minutes`. */
function msIn(words = ""): number {
  const parts = [...words.matchAll(/([\d.]+) ?([a-z]+)/gi)];
  const unitOf = (word = "") => UNITS.find(([start]) => RegExp(`^(${start})`, "i").test(word))?.[1] ?? 0;
  return parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * unitOf(unit), 0);
}

/** A coding agent names a time on this host's clock, as in "resets Jan 5, 11pm" or "Try again at Dec 31st, 2026 2:05 AM". */
function timeOfDayIn(text: string, now: number): number {
  const pattern =
    /(?:resets?|try again)(?: at)? (?:([a-z]{3} \d\d?)\w*(?:, (\d{4}))?(?:,| at)? )?(\d\d?)(?::(\d\d))?\s?([ap])m\b/i;
  const [, day, year, hour, minute = 0, half = ""] = pattern.exec(text) ?? [];
  const date = new Date(day ? `${day} ${year ?? new Date(now).getFullYear()}` : now);
  if (!year && now - date.getTime() > 30 * 24 * HOUR_MS) date.setFullYear(date.getFullYear() + 1);
  // The time is given to the minute, so the next minute is safe.
  const at = date.setHours((Number(hour) % 12) + (/p/i.test(half) ? 12 : 0), Number(minute) + 1, 0, 0);
  // A time that has just passed is late, and not tomorrow's.
  return day || at > now - HOUR_MS ? at : at + 24 * HOUR_MS;
}
