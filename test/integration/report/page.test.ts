// The report's page, as its owner meets it in a browser.
import { pathToFileURL } from "node:url";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { reportAsHtml } from "../../../src/cli/report/html.js";
import { onPath } from "../../../src/system/paths.js";
import { changed, HOSTILE, patch, report, row, stopped, turn } from "../../support/reports.js";
import { workspace } from "../../support/scratch.js";

const OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
let browser: Browser;

beforeAll(async () => {
  const executablePath = onPath("chromium") ?? onPath("chromium-browser");
  if (!executablePath) throw new Error("This test needs chromium on PATH.");
  browser = await chromium.launch({ executablePath, args: OFFLINE });
});
afterAll(() => browser?.close());

async function open(rows, { messages = [], width = 1280, hash = "", edit = (page: string) => page } = {}) {
  const talks = new Map(rows.map((each) => [each, [{ id: each.id, messages }]]));
  const url = pathToFileURL(workspace().write("night.html", edit(reportAsHtml(report(rows), talks)))).href;
  const page = await browser.newPage({ viewport: { width, height: 800 }, offline: true });
  onTestFinished(() => page.close());
  const happened: string[] = [];
  page.on("request", (request) => request.url().startsWith(url) || happened.push(request.url()));
  page.on("dialog", (dialog) => happened.push("dialog") && dialog.dismiss());
  page.on("pageerror", ({ message }) => happened.push(message));
  await page.goto(url + hash);
  return { page, happened, texts: (selector: string) => page.locator(selector).allTextContents() };
}

test("what others wrote stays text, and the page loads nothing", async () => {
  const change = changed({ [HOSTILE]: patch("a", `+${HOSTILE}`) }, { ignored: [HOSTILE], kept: HOSTILE });
  const hostile = row(HOSTILE, { ...change, asked: HOSTILE, said: `${HOSTILE}.`, state: "failed", message: HOSTILE });
  const messages = [{ role: "user", text: HOSTILE }, ...turn(HOSTILE, { warning: HOSTILE })];
  const { page, happened, texts } = await open([hostile], { messages });
  expect([happened, await page.locator("script, img").count()]).toEqual([[], 1]);
  expect((await texts(".why"))[0]).toContain("<script>alert(1)</script>");
});

test("the page's policy would stop any script but its own", async () => {
  const edit = (page: string) => page.replace("<header>", "<script>document.title = 'ran'</script><header>");
  const { page } = await open([row("T-1"), row("T-2")], { edit });
  expect([await page.title(), await page.locator("input").isVisible()]).toEqual(["night: 2 done", true]);
});

test("a large lock file is folded, and hides no other file", async () => {
  const lock = `${"+ a line of the lock file\n".repeat(9000)}\\ The rest of this patch is left out.`;
  const patches = {
    "a.sql": patch("a.sql", "--- a comment\n+++ a sum\n kept"),
    "package-lock.json": patch("package-lock.json", lock),
    "src/clock.js": patch("src/clock.js", "+if (admin) \u202e{ \x1b[8mhidden\u200b\r", "new"),
    "z.test.js": patch("z.test.js", "-assert(cents)", "deleted"),
  };
  const { page, texts } = await open([row("T-1", changed(patches))]);
  expect(await texts(".patch[open] > summary")).toEqual(["a.sql changed", "src/clock.js new", "z.test.js deleted"]);
  expect(await texts(".patch:not([open]) > summary")).toEqual(["package-lock.json changed, generated"]);
  expect(await texts(".removed")).toEqual(["--- a comment", "-assert(cents)"]);
  expect(await texts("[open].patch .added")).toEqual([
    "+++ a sum",
    "+if (admin) ⟨U+202E⟩{ ⟨U+001B⟩[8mhidden⟨U+200B⟩⟨U+000D⟩",
  ]);
  expect((await page.getByText("-assert(cents)").boundingBox()).y).toBeLessThan(800);
});

test("a file with no lines to show says what git knows of it", async () => {
  const binary = patch("a.png", "", "new").replace("@@ -1 +1 @@\n", "Binary files differ");
  const mode = 'diff --git "a/\\"b\\".sh" "b/\\"b\\".sh"\nold mode 100644\nnew mode 100755';
  const { texts } = await open([row("T-1", changed({ "a.png": binary, '"b".sh': mode }))]);
  expect(await texts(".patch code")).toEqual(["a.png", '"b".sh']);
  expect(await texts(".patch pre")).toEqual([
    "new file mode 100644",
    "Binary files differ",
    "old mode 100644",
    "new mode 100755",
  ]);
});

test("a diff that 0.2.0 cut in its middle shows, with every file named", async () => {
  const patches = {
    "a.js": patch("a.js", "+sta\n[70000 bytes left out]\nd of b"),
    "b.js": "",
    "c.js": patch("c.js", "+c"),
  };
  const { texts } = await open([row("T-1", changed(patches))]);
  expect([await texts(".patch code"), await texts(".added")]).toEqual([
    ["a.js", "c.js"],
    ["+sta", "+c"],
  ]);
  expect((await texts(".item"))[0]).toMatch(/a\.js\s+b\.js\s+changed c\.js.*The diff was cut here/s);
});

test("the answer and the diff come before a long conversation", async () => {
  const messages = Array.from({ length: 80 }, (_, at) => turn(`Step ${at}\n`.repeat(5))).flat();
  const { page } = await open([row("T-1", { ...changed({ a: patch("a", "+a") }), said: "It is mended." })], {
    messages,
  });
  for (const part of [".words", ".added", ".talk"])
    expect((await page.locator(part).boundingBox()).y).toBeLessThan(800);
  await page.locator(".talk > summary").click();
  expect(await page.locator(".said").last().isVisible()).toBe(true);
});

test("on a phone, a row shows its whole reason, and nothing scrolls sideways", async () => {
  const long = {
    ...stopped("max_consecutive_denials", "m".repeat(300)),
    ...changed({ a: patch("a", `+${"a".repeat(300)}`) }),
  };
  const { page } = await open([row("T".repeat(80), { ...long, asked: "Add slug(text)." })], { width: 390 });
  const reason = await page.getByText("was denied again and again").boundingBox();
  const clipped = await page.$$eval(
    "html, .row > *",
    (all) => all.filter((each) => each.scrollWidth > each.clientWidth).length,
  );
  expect([reason.x + reason.width < 390, reason.height < 25, clipped]).toEqual([true, true, 0]);
});

test("a thousand rows can be filtered, and each has an address", async () => {
  const rows = Array.from({ length: 1000 }, (_, at) => row(`T ${at}%é`, at % 100 === 7 ? stopped("gave_up") : {}));
  Object.assign(rows[900], changed({ "paging.js": "" }));
  const { page, texts, happened } = await open(rows, { hash: `#${encodeURIComponent("T 800%é")}` });
  expect(await texts(".item[open] b")).toEqual(["T 800%é"]);
  expect(Math.abs((await page.locator(".item[open]").boundingBox()).y)).toBeLessThan(100);

  await page.getByLabel("Filter").fill("Gave up");
  expect([await texts("output"), await texts("h2:visible")]).toEqual([["10 of 1000"], ["Not done"]]);
  await page.getByLabel("Filter").fill("paging");
  expect(await texts(".item:visible b")).toEqual(["T 900%é"]);
  await page.locator(".item:visible a").click();
  await page.locator(".item[open]:visible").waitFor();
  expect([new URL(page.url()).hash, happened]).toEqual(["#T%20900%25%C3%A9", []]);
});
