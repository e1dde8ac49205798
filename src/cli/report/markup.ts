import { visible } from "../../system/safe.js";

/** Text that is HTML already. Anything else is escaped where it is put in. */
export class Html {
  constructor(readonly text: string) {}
}

type HtmlPart = Html | string | number | false | null | undefined | HtmlPart[];

function textOf(part: HtmlPart): string {
  if (part instanceof Html) return part.text;
  if (Array.isArray(part)) return part.map(textOf).join("");
  return visible(String(part === false ? "" : (part ?? ""))).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

export const html = (literal: TemplateStringsArray, ...parts: HtmlPart[]): Html =>
  new Html(String.raw({ raw: literal }, ...parts.map(textOf)));
