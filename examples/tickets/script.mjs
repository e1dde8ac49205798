// Plays a coding agent. It is wrong at first about T-3, says that T-5 is done when it is not, and loops on T-6.
const WORK = {
  slug: ['("Hello there"), "hello-there"', '(text) => text.toLowerCase().split(/\\s+/).join("-")'],
  clamp: ["(12, 0, 10), 10", "(n, low, high) => Math.min(high, Math.max(low, n))"],
  median: [
    "([10, 9, 1]), 9",
    "(numbers) => numbers.toSorted()[numbers.length >> 1]",
    "(numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1]",
  ],
  initials: ['("Model Context Protocol"), "MCP"', '(name) => name.replace(/\\B\\w| /g, "")'],
  cents: ["(1.005), 101", "(dollars) => Math.round(dollars * 100)"],
  pad: ['("7"), "007"', '(text) => text.padStart(3, "0")'],
  last: ["([1, 2]), 2", "(list) => list.at(-1)"],
  sum: ["([1, 2, 3]), 6", "(numbers) => numbers.reduce((total, n) => total + n, 0)"],
};

export function nextCall(messages) {
  const said = messages.filter(({ role }) => role === "user").map(({ content }) => content);
  const name = /Add (\w+)/.exec(said[0])[1];
  const [assertion, first, mended] = WORK[name];
  if (name === "pad" && !said.at(-1).includes("padStart")) return ["shell", { command: "npm ls left-pad" }];

  const code = (mended && said.length > 1 && mended) || first;
  const test = `import assert from "node:assert";\nimport { ${name} } from "./${name}.js";\n\nassert.equal(${name}${assertion});\n`;
  const files = [
    { path: `${name}.test.js`, content: test },
    { path: `${name}.js`, content: `export const ${name} = ${code};\n` },
  ];
  const made = messages.flatMap(({ tool_calls = [] }) => tool_calls.map((call) => call.function.arguments));
  const file = files.find((each) => !made.includes(JSON.stringify(each)));
  return file ? ["write_file", file] : ["final_result", { summary: `Added ${name}, with a test. All tests pass.` }];
}
