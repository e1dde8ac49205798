import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Client, Connection } from "@temporalio/client";
import { inject, onTestFinished } from "vitest";
import { findConda, inEnvironment, installEnvironment } from "../../src/server/program.js";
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
  const find = () => (mayBeOnPath && onPath(program)) || inEnvironment(prefix, program);
  const install = async () => {
    const conda = findConda();
    if (!conda) throw new Error(`This test needs ${program} on PATH, or micromamba to install ${name}.`);
    await installEnvironment(conda, name, prefix);
    return find();
  };
  const path = find() ?? (await withLock(join(folder, "lock"), async () => find() ?? install()));
  if (!path) throw new Error(`conda-forge's ${name} has no program named ${program}.`);
  return path;
}
