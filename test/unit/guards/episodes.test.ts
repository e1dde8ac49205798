// Kinds of loop that agents fall into, and kinds of healthy work that look like loops.
import { describe, expect, it } from "vitest";
import { bad, ok, type Turn, times, traceOf } from "./play.js";

const two = (index: number) => String(index).padStart(2, "0");

describe("is stopped", () => {
  it.each<[string, number, (index: number) => Turn | Turn[]]>([
    [
      "a cycle of read, failed edit and failed test",
      11,
      () => [ok("view", "a.ts", "let a"), bad("edit", "a.ts", "text not found"), bad("exec", "npm test", "1 failed")],
    ],
    ["an edit that is made and undone", 12, (i) => ok("edit", i % 2 ? "a to b" : "b to a", "ok")],
    ["one error under ever new arguments", 7, (i) => bad("exec", `ssh -o Try=${i} host`, "No route to host")],
    ["one error with a new address", 7, (i) => bad("exec", `run ${i}`, `segfault at 0x7f${i}e, port ${40_000 + i}`)],
    ["one error with a new container", 7, (i) => bad("exec", `up ${i}`, `container ab${two(i)}cdef12fe exited`)],
    ["two errors in turn", 7, (i) => bad("exec", `try ${i}`, i % 2 ? "bad option" : "bad syntax")],
    ["a message sent over and over", 7, (i) => ok("exec", "send hello", `{"id":${i}}`)],
    ["a message sent between looks", 12, (i) => [ok("exec", "send", `{"messageId":${i}}`), ok("view", "inbox", "0")]],
    [
      "a message sent between waits",
      13,
      (i) => [ok("exec", "send", `message_id=${i}`), ok("exec", `sleep ${i + 1}`, "")],
    ],
    ["a wait that fails", 7, () => bad("exec", "sleep 5; curl localhost", "connection refused")],
    ["a command that only quotes a wait", 7, () => ok("exec", "echo 'done; sleep 5'", "done; sleep 5")],
    ["a file that only holds a wait", 7, () => ok("write", { path: "a.sh", content: "sleep 5" }, "ok")],
    ["a wait for no time", 7, () => ok("exec", "sleep 0; status", "idle")],
  ])("%s, at call %i", (_, call, make) => {
    expect(traceOf(times(30, make))).toMatch(new RegExp(`^[.wW]{${call - 1}}R$`));
  });

  it.each<(index: number) => string>([
    (i) => `{"state":"idle","pid":${4100 + i},"durationMs":${11 + i}}`,
    (i) => `idle (pid ${4100 + i})`,
    (i) => `idle at 2025-03-01T10:00:${two(i)}.${i}Z`,
    (i) => `Sat Mar  1 10:${two(i)}:00 UTC 2025: idle`,
    (i) => `{"state":"idle","at":${1_740_000_000_000 + i}}`,
    (i) => `idle, request 123e4567-e89b-12d3-a456-4266141740${two(i)}`,
    (i) => `idle, x-request-id: req_${i}a`,
    (i) => `3 passed in ${i}.5s`,
    (i) => `idle (${i * 97} ms)`,
    (i) => `real ${i}m${i}.01s`,
    (i) => `idle since ${i + 2} seconds ago`,
    (i) => `{"state":"idle","elapsed_ms":${i},"time":${i}.5}`,
  ])("a read whose result changes only in noise: %#", (result) => {
    expect(traceOf(times(30, (i) => ok("view", "status", result(i))))).toBe("..wwwwR");
  });
});

describe("goes on with no warning", () => {
  it.each<[string, (index: number) => Turn | Turn[]]>([
    ["a poll whose output changes", (i) => ok("view", "job", `ok package-${i}`)],
    ["a poll whose count rises", (i) => ok("view", "job", `${10_000 + i} rows after ${i}s`)],
    ["a poll that words its count", (i) => ok("view", "job", `process ${i}`)],
    ["a poll of a large file", (i) => ok("view", "log", `${"a".repeat(200_000 + i)}\nend`)],
    ["new messages in an inbox", (i) => ok("view", "inbox", `{"messageId":${i}}`)],
    ["one date after another", (i) => ok("view", "next day", `2025-03-${two(i + 1)}`)],
    ["sleeping between polls", (i) => [ok("exec", "sleep 5", ""), ok("exec", "tail log", `unit ${i}`)]],
    [
      "a look at the same thing beside a wait that brings news",
      (i) => [ok("exec", "sleep 5; tail log", `${i}`), ok("view", "job", "running")],
    ],
    ["a batch with one same result", (i) => ok("exec", `attach ${i}.txt`, "True")],
    ["a batch with no output", (i) => ok("exec", `touch ${i}`, "")],
    ["a sweep of searches with no match", (i) => ok("view", `term ${i}`, "No matches found")],
    ["a sweep of greps that exit 1", (i) => bad("exec", `grep -r term${i} .`, i % 2 ? "" : "Exit code 1")],
    ["paging", (i) => ok("view", { path: "big.txt", offset: i * 100 }, `line ${i * 100}`)],
    ["editing and testing", (i) => [ok("edit", `version ${i}`, "ok"), bad("exec", "npm test", "1 failed")]],
    [
      "editing and three checks",
      (i) => [
        ok("edit", `v${i}`, "ok"),
        bad("exec", "lint", "2 errors"),
        bad("exec", "test", "1 failed"),
        ok("exec", "tsc", ""),
      ],
    ],
    ["a flaky service", (i) => [bad("exec", `get ${i}`, "503"), ok("exec", `get ${i}`, `item ${i}`)]],
    ["errors that come down one by one", (i) => bad("exec", `fix ${i} && make`, `${40 - i} errors`)],
    [
      "the noise of find",
      (i) => bad("exec", `find / -name ${i}.conf`, `find: '/root': Permission denied\n/etc/${i}.conf`),
    ],
    ["reading logs of denials", (i) => ok("view", `${i}.log`, `${i}:ERROR open /data/a: Permission denied`)],
  ])("%s", (_, make) => {
    const turns = times(30, make);
    expect(traceOf(turns)).toBe(".".repeat(turns.length));
  });

  it.each<[string, string | object]>([
    ["exec", "sleep 30; gh run view"],
    ["exec", "gh run view && sleep 0.5"],
    ["exec", "until curl -s localhost; do sleep 2; done"],
    ["exec", { command: "sleep 1m", description: "Wait a minute" }],
    ["exec", { command: ["bash", "-lc", "sleep 10 && cat status"] }],
    ["exec", { cmd: "Start-Sleep -Seconds 5" }],
    ["browser_wait_for", { seconds: 5 }],
    ["t__sleep", { seconds: 5 }],
  ])("a plain wait: %s %j", (tool, args) => {
    expect(traceOf(Array(12).fill(ok(tool, args, "pending")))).toBe(".".repeat(12));
  });
});
