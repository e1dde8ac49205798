// Bundles the command. Loading its hundreds of small modules one by one took longer than all else that it does at its start.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { build } from "esbuild";

const require = createRequire(import.meta.url);

/** The packages that most runs load and that are made of many files. The others stay in node_modules. */
const INLINED =
  /^(zod|yaml|@commander-js\/extra-typings|string-width|slice-ansi|empathic|diff|p-limit|p-map|lru-cache|@exodus\/bytes|@cfworker\/json-schema|@modelcontextprotocol\/client)(\/|$)/;

const packages = {
  name: "packages",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^[^./]/ }, ({ path, importer, namespace }) => {
      if (namespace === "required") return { path, external: true };
      if (INLINED.test(path) || importer.includes("node_modules")) return undefined;
      return path.startsWith("@temporalio/") ? { path, namespace: "required" } : { path, external: true };
    });
    // To import CommonJS, Node first scans it and all that it re-exports. `require` does not.
    onLoad({ filter: /./, namespace: "required" }, ({ path }) => {
      const names = Object.keys(require(path)).filter((name) => /^[a-z]\w*$/i.test(name) && name !== "default");
      const exports = names.map((name) => `export const ${name} = /* @__PURE__ */ (() => all.${name})();`);
      return { contents: [`const all = require("${path}");`, "export default all;", ...exports].join("\n") };
    });
  },
};

/** The licence of each package that has code in the bundle. */
function notices(root, inputs) {
  const folders = new Set(
    Object.keys(inputs).flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []),
  );
  return [...folders].sort().map((folder) => {
    const { name, license } = JSON.parse(readFileSync(join(root, folder, "package.json"), "utf8"));
    const file = readdirSync(join(root, folder)).find((each) => /^licen[cs]e/i.test(each));
    return `${name} (${license})\n\n${file ? readFileSync(join(root, folder, file), "utf8") : ""}`;
  });
}

export async function bundleCommand(root, outdir) {
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: ["src/cli/main.ts"],
    outdir,
    chunkNames: "chunks/[name]-[hash]",
    bundle: true,
    splitting: true,
    minifyWhitespace: true,
    format: "esm",
    platform: "node",
    target: "node20",
    banner: {
      js: 'import { createRequire as makeRequire } from "node:module"; const require = makeRequire(import.meta.url);',
    },
    plugins: [packages],
    metafile: true,
  });
  writeFileSync(join(outdir, "LICENSES.txt"), notices(root, metafile.inputs).join("\n\n"));
}
