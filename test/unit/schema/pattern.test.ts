import { expect, test } from "vitest";
import { translatePattern } from "../../../src/core/pattern.js";

const matches = (pattern: string, text: string) => new RegExp(translatePattern(pattern), "u").test(text);

test.each([
  ["b", "abc", "ac"],
  ["^a$", "a\n", "a\n\n"],
  ["\\Aa\\Z", "a", "a\n"],
  ["(?m)^b$", "a\nb\nc", "a\rb"],
  ["^.$", "\r", "\n"],
  ["(?s)^.$", "\n", "ab"],
  ["^.$", "😀", "ab"],
  ["^\\w+$", "été_٣", "a-b"],
  ["^\\d$", "٣", "½"],
  ["(?a)^\\w$", "e", "é"],
  ["^\\s$", "\x1c", "\ufeff"],
  ["\\bté\\b", "le té.", "été"],
  ["^[^\\W\\d]+$", "éa", "a1"],
  ["^[\\s\\S]$", "\n", ""],
  ["^[\\w.-]+\\@\\-\\ $", "a.b-c@- ", "a b@- "],
  ["^[]a]+$", "]a", "b"],
  ["(?i)^[a-cé]+ß$", "AbÉß", "dß"],
  ["(?i)^[^a]$", "b", "A"],
  ["^a(?i:b(?-i:c))d$", "aBcd", "aBCd"],
  ["(?x) a\\ b  # comment\n c +", "a bcc", "abc"],
  ["^(?P<q>['\"]).*(?P=q)$", "'a'", "'a\""],
  ["^(?>a|ab)(c)\\1$", "acc", "abcc"],
  ["^a*+[ab]$", "aab", "aa"],
  ["(?<=\\$)\\d+(?!%)(?#price)", "$5", "5"],
  ["^a{,2}{x}$", "aa{x}", "aaa{x}"],
  ["^\\x41\\101\\u00e9\\U0001F600\\a$", "AAé😀\x07", "AA"],
  ["^\\p{Lu}\\-(?<n>.)$", "É-a", "é-a"],
  ["^\\u{1F600}(?<n>a)\\k<n>$", "😀aa", "😀ab"],
])("%j matches %j and not %j", (pattern, yes, no) => {
  expect([matches(pattern, yes), matches(pattern, no)]).toEqual([true, false]);
});

test.each([
  "(",
  "a)",
  "[a",
  "*a",
  "a**",
  "[z-a]",
  "[a-\\d]",
  "\\q",
  "a\\",
  "\\1",
  "(?P=x)",
  "(?z)",
  "(a)(?(1)b)",
  "a{2,1}",
])("%j is refused, without a word of its translation", (pattern) => {
  expect(() => translatePattern(pattern)).toThrow(/^(?!.*\\u\{)/);
});
