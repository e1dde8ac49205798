import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { archiveUrl, findTemporal, TEMPORAL_VERSION } from "../../../src/server/program.js";
import { onPath } from "../../../src/system/paths.js";
import { listen, scratchFolder } from "./support.js";

let bin: string;
let requests: string[];
let release: Map<string, Buffer | string>;

function script(path: string, body: string): string {
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return path;
}

function publish(): string {
  const folder = scratchFolder();
  script(join(folder, "temporal"), "echo downloaded");
  const archive = execFileSync("tar", ["-czf", "-", "temporal"], { cwd: folder });
  const name = basename(archiveUrl(TEMPORAL_VERSION).pathname);
  const sum = createHash("sha256").update(archive).digest("hex");
  release.set(name, archive).set("checksums.txt", `${"0".repeat(64)}  other.zip\n${sum}  ${name}\n`);
  return name;
}

beforeEach(async () => {
  [bin, requests, release] = [scratchFolder(), [], new Map()];
  const mirror = createServer(({ url = "" }, response) => {
    requests.push(url);
    const body = release.get(url.replace(`/v${TEMPORAL_VERSION}/`, ""));
    response.writeHead(body ? 200 : 404, { connection: "close" }).end(body);
  });
  for (const tool of ["tar", "gzip", "mkdir", "cp"]) symlinkSync(onPath(tool) as string, join(bin, tool));
  vi.stubEnv("CURFEW_TEMPORAL_DOWNLOAD_URL", `http://127.0.0.1:${await listen(mirror)}/`);
  vi.stubEnv("CURFEW_TEMPORAL_BIN", undefined);
  vi.stubEnv("XDG_CACHE_HOME", scratchFolder());
  vi.stubEnv("PATH", bin);
});
afterEach(() => void vi.unstubAllEnvs());

test("the setting wins over PATH, and a wrong one is an error", async () => {
  const usual = script(join(bin, "temporal"), "");
  expect(await findTemporal()).toBe(usual);
  const chosen = script(join(scratchFolder(), "mine"), "");
  vi.stubEnv("CURFEW_TEMPORAL_BIN", chosen);
  expect(await findTemporal()).toBe(chosen);
  mkdirSync(`${chosen}.d`);
  vi.stubEnv("CURFEW_TEMPORAL_BIN", `${chosen}.d`);
  await expect(findTemporal()).rejects.toThrow(/CURFEW_TEMPORAL_BIN is ".*mine.d", which is not a program/);
});

test("conda-forge comes before the download, and racing commands install once", async () => {
  const calls = join(bin, "calls");
  script(join(bin, "mamba"), `echo "$@" >> ${calls}; mkdir -p "$5/bin"; cp "$0" "$5/bin/temporal"`);
  const notify = vi.fn();
  const found = await Promise.all([findTemporal(notify), findTemporal(notify), findTemporal(notify)]);
  expect(new Set(found).size).toBe(1);
  expect(readFileSync(calls, "utf8")).toMatch(/^create .* --override-channels -c conda-forge temporalio-cli=[\d.]+\n$/);
  expect(notify).toHaveBeenCalledWith(expect.stringMatching(/Installing temporalio-cli .* from conda-forge/));
  expect(requests).toEqual([]);
});

test("a half-made environment is not used, and the download is fetched once", async () => {
  script(join(bin, "conda"), 'mkdir -p "$5/bin"; cp "$0" "$5/bin/temporal"; exit 1');
  const name = publish();
  const notify = vi.fn();
  expect(String(execFileSync(await findTemporal(notify)))).toBe("downloaded\n");
  expect(notify).toHaveBeenCalledWith(expect.stringContaining(name));
  await findTemporal();
  expect(requests).toHaveLength(2);
});

test("an archive that fails its checksum is refused, with every cause and how to install by hand", async () => {
  release.set(publish(), "something else");
  await expect(findTemporal()).rejects.toThrow(/none of micromamba.*does not match its checksum.*brew install/s);
  release.clear();
  await expect(findTemporal()).rejects.toThrow(/checksums.txt: HTTP 404/);
});
