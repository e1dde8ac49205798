import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const pagesIn = (folder: string) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));

const prose = (page: string) => readFileSync(join(ROOT, page), "utf8").replace(/^ *```.*?^ *```/gms, "");

function linksOf(page: string): string[] {
  const text = prose(page).replace(/`[^`\n]*`/g, "");
  return [...text.matchAll(/\]\(([^)\s]+)\)/g)].map(([, link = ""]) => link).filter((link) => !/^\w+:/.test(link));
}

/** As GitHub makes them from the headings. */
function anchorsOf(page: string): string[] {
  return [...prose(page).matchAll(/^#+ (.+)/gm)].map(([, heading = ""]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
}

function resolves(page: string, link: string): boolean {
  const [path, anchor] = link.split("#");
  const target = path ? join(dirname(page), path) : page;
  return existsSync(join(ROOT, target)) && (anchor === undefined || anchorsOf(target).includes(anchor));
}

test.each(["README.md", "CHANGELOG.md", ...pagesIn("docs"), ...pagesIn("examples")])(
  "the links of %s lead somewhere",
  (page) => {
    expect(linksOf(page).filter((link) => !resolves(page, link))).toEqual([]);
  },
);

test("the README lists every page of the manual", () => {
  expect(linksOf("README.md")).toEqual(expect.arrayContaining(pagesIn("docs")));
});
