import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { expect, test } from "vitest";

// Each workflow evaluates its imports anew, and a fan-out starts thousands of sessions.
test("a session loads neither the template language nor a run's steps", async () => {
  const { metafile } = await build({
    entryPoints: [fileURLToPath(new URL("../../../workflows/session.ts", import.meta.url))],
    bundle: true,
    packages: "external",
    metafile: true,
    write: false,
  });
  expect(Object.keys(metafile.inputs).filter((path) => /src\/template\/|workflows\/steps\//.test(path))).toEqual([]);
});
