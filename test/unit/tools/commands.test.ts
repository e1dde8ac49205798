import { expect, test } from "vitest";
import { isAllowed } from "../../../src/core/approvals.js";

const LISTED = ["git status", "ls"];

test.each(["git status", "  git  status --short\n", "ls src/*.ts", `ls 'a; b' "c | d"`, "'ls' -l"])(
  "%j is let through",
  (command) => {
    expect(isAllowed(command, LISTED)).toBe(true);
  },
);

test.each([
  ...["git", "git statusx", "git -c a=b status", "lsof", "./ls", "A=1 ls", "", "l?"],
  ...["ls; rm x", "ls && rm x", "ls | sh", "ls & rm x", "ls\nrm x", "ls\rrm x", "ls #\nrm x"],
  ...["ls $(rm x)", "ls `rm x`", 'ls "$(rm x)"', 'ls "`rm x`"', "ls $X", "ls <(rm x)", "ls {a,b}"],
  ...[
    "ls > x",
    "ls 2>x",
    "ls < x",
    "ls <<< x",
    "ls \\' ; rm x ; \\'",
    'ls "\\"" ; rm x "',
    "ls $'\\'' ; rm x '",
    "ls 'a",
  ],
])("%j asks", (command) => {
  expect(isAllowed(command, LISTED)).toBe(false);
});
