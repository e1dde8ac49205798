import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { validateFile } from "../../src/spec/index.js";
import { commandWorld } from "../support/command.js";
import type { ServerScript } from "../support/model-server.js";
import { until } from "../support/scratch.js";

const example = (name: string) => fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));

async function world(script: ServerScript) {
  const w = await commandWorld(script);
  w.env.OPENAI_BASE_URL = w.model.url;
  return w;
}

test("no example has an error or a warning", () => {
  const files = [
    ...readdirSync(example("")).filter((name) => name.endsWith(".yaml")),
    "demo/flow.yaml",
    "tickets/tickets.yaml",
  ];
  expect(files.flatMap((name) => validateFile(example(name)))).toEqual([]);
});

test("each incident note has a review loop, which ends at a good score or after three rounds", async () => {
  const w = await world(({ prompt }) => {
    if (prompt.startsWith("Score"))
      return { answer: { score: prompt.includes("mended disk") ? 9 : 4, advice: "Say why." } };
    const subject = /about (\w+)/.exec(prompt)?.[1];
    return { answer: { note: `${prompt.includes("Say why.") ? "mended" : "first"} ${subject}` } };
  });
  const { json } = await w.curfew(["run", example("incident-notes.yaml"), "-i", 'subjects=["disk", "dns"]']);
  expect(json).toEqual({ notes: ["mended disk", "mended dns"], failed: 0 });
  expect(w.model.requests).toHaveLength(4 + 6);
  const alone = await w.curfew(["run", example("review-loop.yaml"), "-i", "subject=disk"]);
  expect(alone.json).toEqual({ note: "mended disk", score: 9, rounds: 2 });
});

test("the release is tagged only once the gate is answered, in the way that the command says", async () => {
  const w = await world(({ prompt }) => ({ answer: { text: prompt.includes("Add tides") ? "Tides are in." : "?" } }));
  const git = (...args: string[]) => execFileSync("git", args, { cwd: w.dir, encoding: "utf8", stdio: "pipe" });
  git("init");
  const settings = {
    "user.name": "Test",
    "user.email": "test@example.com",
    "commit.gpgSign": "no",
    "tag.gpgSign": "no",
  };
  for (const setting of Object.entries(settings)) git("config", ...setting);
  git("commit", "--allow-empty", "-m", "Add tides");
  const run = w.start(["run", example("release.yaml"), "-i", "version=1.10"]);
  const [, words = ""] = await until("the gate", () => /Answer with: curfew (.*)\n/.exec(run.streams.stderr));
  expect(run.streams.stderr).toContain("2) Tag it (tag)");
  expect(git("tag")).toBe("");
  expect((await w.curfew(words.replace("VALUE", "tag").replaceAll("'", "").split(" "))).code).toBe(0);
  expect((await run.done).json).toEqual({ tagged: true, notes: "Tides are in." });
  expect(git("tag", "-n")).toMatch(/v1\.10 +Tides are in\./);
});
