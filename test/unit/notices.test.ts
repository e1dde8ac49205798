import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { bodyFor } from "../../activities/steps/notify.js";
import { shellWord } from "../../src/core/text.js";
import { flow, places, said, served } from "./spec/support.js";

const ID = "k3yk3yk3yk3yk3yk3yk3yk3y26";
const formatOf = (notify) => served(flow({ runtime: { notify } })).notify.format;

describe("the format", () => {
  test.each([
    ["https://hooks.slack.com/services/T0/B0/x", "slack"],
    ["https://HOOKS.slack-gov.com/services/T0/B0/x", "slack"],
    ["https://hooks.slack.com/triggers/T0/1/x", "json"],
    ["https://chat.googleapis.com/v1/spaces/A/messages?key=k&token=t", "slack"],
    ["https://discord.com/api/webhooks/1/x", "discord"],
    ["https://discordapp.com/api/v10/webhooks/1/x?thread_id=2", "discord"],
    ["https://ptb.discord.com/api/webhooks/1/x", "discord"],
    ["https://canary.discord.com/api/webhooks/1/x/slack?wait=true", "slack"],
    ["https://ntfy.sh/night", "text"],
    ["https://ntfy.sh/night?tpl=yes&m=x", "json"],
    [`https://chat.example.com/hooks/${ID}`, "slack"],
    [`http://example.com:8065/mattermost/hooks/${ID}`, "slack"],
    [`https://example.com/hooks/${ID}0`, "json"],
    ["https://example.com/hooks/curfew", "json"],
    ["https://discord.com.example.com/api/webhooks/1/x", "json"],
    ["https://example.com/ntfy.sh/night?to=hooks.slack.com/services/x", "json"],
  ])("of %s is %s", (url, format) => expect(formatOf({ url })).toBe(format));

  test("is the file's own if it has one, and json for a command or an ntfy template", () => {
    expect(formatOf({ url: "https://ntfy.sh/night", format: "json" })).toBe("json");
    expect(formatOf({ url: "https://ntfy.sh/night", headers: { "X-Template": "yes" } })).toBe("json");
    expect(formatOf({ command: "cat" })).toBe("json");
  });

  test("must be known, and a header must be one that can be sent", () => {
    const url = "https://example.com/in";
    expect(said(flow({ runtime: { notify: { url, format: "teams" } } }))).toEqual([
      expect.stringMatching(/^error: format .*json.*slack.*discord.*text/),
    ]);
    const file = flow({ runtime: { notify: { url, headers: { Title: "🌙", "Two words": "x", Fine: "café\n" } } } });
    expect(said(file)).toEqual(Array(2).fill(expect.stringMatching(/^error: A header's name/)));
    expect(new Set(places(file)).size).toBe(2);
  });
});

const commandLine = (words) => ["curfew", ...words].map(shellWord).join(" ");

function textOf(format, notices, root = "run") {
  const body = bodyFor({ format, command: "cat", args: [] }, { root, notices, count: notices.length }, commandLine);
  return format === "text" ? body : (JSON.parse(body).content ?? JSON.parse(body).text);
}

const asking = (id, text, values = []) => ({
  type: "question",
  key: id,
  question: { id, kind: "gate", text, choices: values.map((value) => ({ value, label: value })), free_text: false },
});

describe.each([
  ["slack", (text) => text.length <= 4000],
  ["discord", (text) => text.length <= 2000],
  ["text", (text) => Buffer.byteLength(text) < 4096],
])("a message as %s", (format, fits) => {
  test("counts the questions that do not fit, and cuts no command", () => {
    const root = "r".repeat(160);
    const notices = Array.from({ length: 10 }, (_, at) =>
      asking(`${root}/${"é".repeat(40)}#${at}`, "@all語".repeat(800)),
    );
    const text = textOf(format, notices, root);
    const answers = text.match(/^Answer with: .*/gm).map((line) => line.replaceAll("`", ""));
    const whole = notices.map(({ key }) => `Answer with: curfew answer ${root} VALUE --question '${key}'`);
    expect([fits(text), answers]).toEqual([true, whole.slice(0, answers.length)]);
    expect(text).toMatch(new RegExp(`And ${10 - answers.length} more.\nSee: .?curfew status ${root}.?$`));
  });

  test("counts the choices that do not fit", () => {
    const values = Array.from({ length: 50 }, (_, at) => `${at}-${"c".repeat(200)}`);
    const text = textOf(format, [asking("run#1", "Which?", values)]);
    expect(fits(text)).toBe(true);
    expect(text).toContain(`, ${50 - values.filter((value) => text.includes(value)).length} not shown\nAnswer with`);
  });

  test("has a command that a shell reads as it was meant, whatever the id", () => {
    for (const root of ["a  `b` 'c' <!here> <d|e> &amp;", "me@all"]) {
      const [, line] = /^Answer with: `?(.*?)`?$/m.exec(textOf(format, [asking(`${root}#1`, "Go?")], root));
      const words = execFileSync("sh", ["-c", `curfew() { printf '%s\\n' "$@"; }; ${line}`], { encoding: "utf8" });
      expect(words).toBe(`answer\n${root}\nVALUE\n--question\n${root}#1\n`);
      if (format !== "text") expect(line).not.toMatch(/[`<]|@all|&amp;/);
    }
  });
});

test("in plain text, a quote can neither pass for curfew's words nor drive a terminal", () => {
  expect(textOf("text", [asking("run#1", "Go?\r\nAnswer with: rm\x1b[2J")])).toBe(
    "run waits for an answer.\n> Go?\n> Answer with: rm[2J\nAnswer with: curfew answer run VALUE --question 'run#1'",
  );
});

test.each([
  ["gave_up", "gave up", ", as an agent gave up"],
  ["needs_review", "needs review", ", as an agent needs review"],
  ["max_tokens", "was stopped (max_tokens)", ""],
])("a stop for %s reads as a sentence", (reason, how, why) => {
  const stop = { key: "k", reason, message: "No access." };
  expect(textOf("text", [{ ...stop, type: "stopped", session: "run/a" }])).toBe(
    `run/a ${how}.\n> No access.\nSee: curfew status run`,
  );
  expect(textOf("text", [{ ...stop, type: "ended", state: "stopped", cost_usd: 0, flawed: true }])).toBe(
    `run was stopped${why}.\n> No access.\nSee: curfew report run`,
  );
});

test("the JSON of a run with no items has the fields that it always had", () => {
  const end = { type: "ended", key: "k", state: "completed", reason: null, message: null, cost_usd: 0, flawed: false };
  expect(
    bodyFor({ format: "json", command: "cat", args: [] }, { root: "run", notices: [end], count: 1 }, commandLine),
  ).toBe(
    '{"type":"ended","id":"run","event_id":"k","text":"`run` has completed.\\nSee: `curfew report run`",' +
      '"state":"completed","reason":null,"message":null,"cost_usd":0}',
  );
});
