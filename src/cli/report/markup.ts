import { safe } from "../../system/safe.js";

/** Text that is HTML already. Anything else is escaped where it is put in. */
export class Markup {
  constructor(readonly text: string) {}
}

type Part = Markup | string | number | false | null | undefined | Part[];

function textOf(part: Part): string {
  if (part instanceof Markup) return part.text;
  if (Array.isArray(part)) return part.map(textOf).join("");
  return safe(String(part === false ? "" : (part ?? ""))).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

export const html = (literal: TemplateStringsArray, ...parts: Part[]): Markup =>
  new Markup(String.raw({ raw: literal }, ...parts.map(textOf)));
