import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Client, Connection } from "@temporalio/client";
import { inject, onTestFinished } from "vitest";
import { cachePath } from "../../src/system/home.js";
import { withLock } from "../../src/system/lock.js";
import { onPath } from "../../src/system/paths.js";

declare module "vitest" {
  interface ProvidedContext {
    temporalAddress: string;
  }
}

/** The address of the server that all but the unit tests share. */
export function temporalAddress(): string {
  return inject("temporalAddress");
}

/** Temporal's own client for that server, which closes when the test ends. */
export async function plainClient(namespace?: string): Promise<Client> {
  const connection = await Connection.connect({ address: temporalAddress() });
  onTestFinished(() => connection.close());
  return new Client({ connection, namespace });
}

/** Registers a namespace that no other test uses. */
export async function ownNamespace(): Promise<string> {
  const namespace = `own-${randomUUID()}`;
  const connection = await Connection.connect({ address: temporalAddress() });
  const workflowExecutionRetentionPeriod = { seconds: 86_400 };
  await connection.workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod });
  await connection.close();
  return namespace;
}

/** The path of a program: from PATH, or else from conda-forge's package, installed once into curfew's cache. */
export async function condaProgram(name: string, program: string, mayBeOnPath = true): Promise<string> {
  const folder = join(cachePath(), "test-programs", name.replace(/[>=].*/, ""));
  const prefix = join(folder, "conda");
  const [mark, installed] = [join(prefix, ".installed"), join(prefix, "bin", program)];
  const find = () => (mayBeOnPath && onPath(program)) || ([mark, installed].every(existsSync) ? installed : undefined);
  const install = async () => {
    const conda = onPath("micromamba") ?? onPath("mamba") ?? onPath("conda");
    if (!conda) throw new Error(`This test needs ${program} on PATH, or micromamba to install ${name}.`);
    rmSync(prefix, { recursive: true, force: true });
    const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge", name];
    await promisify(execFile)(conda, args, { maxBuffer: 2 ** 26 });
    writeFileSync(mark, name);
    return find();
  };
  const path = find() ?? (await withLock(join(folder, "lock"), async () => find() ?? install()));
  if (!path) throw new Error(`conda-forge's ${name} has no program named ${program}.`);
  return path;
}
