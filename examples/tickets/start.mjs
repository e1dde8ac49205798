// Runs tickets.yaml on a scripted model, so it needs no key, in a small repository that it makes in the temporary folder.
// With arguments, it runs those as a curfew command on that model: node examples/tickets/start.mjs resume ID
import { execFileSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { serveScriptedModel } from "../scripted-model.mjs";
import { nextCall } from "./script.mjs";

const path = (name) => fileURLToPath(new URL(name, import.meta.url));

if (process.argv.length === 2) {
  const [self, repo] = [relative(".", path("start.mjs")), mkdtempSync(join(tmpdir(), "tickets-"))];
  const id = basename(repo);
  process.chdir(repo);
  writeFileSync("package.json", JSON.stringify({ type: "module", scripts: { test: "node --test" } }));
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=curfew", "-c", "user.email=curfew@localhost", ...args]);
  git("init", "--quiet");
  git("add", ".");
  git("commit", "--quiet", "--no-gpg-sign", "--message", "Start");

  console.error(`Eight agents work through eight tickets in ${repo}. Two will not finish.\n`);
  process.on("exit", () => {
    console.error(`
The scripted model ends with this command. Try:
  npx curfew report ${id} --html night.html
  git -C ${repo} log --all --oneline --decorate
  node ${self} resume ${id} --only T-6 --message "Use padStart."`);
  });
  const model = ["--provider", "openai", "--model", "gpt-5.6-terra"];
  process.argv.push(
    "run",
    path("tickets.yaml"),
    "--id",
    id,
    "--input-file",
    `tickets=${path("tickets.json")}`,
    ...model,
  );
}
Object.assign(process.env, { OPENAI_BASE_URL: await serveScriptedModel(nextCall), OPENAI_API_KEY: "scripted" });
await import("../../dist/src/cli/main.js");
