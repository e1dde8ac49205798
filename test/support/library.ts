// The library on the shared server, with a task queue and a home of the test's own.
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { type ConnectOptions, Curfew, type CurfewEvent, defineTool, type StartOptions } from "../../src/index.js";
import { uniqueId, until, workspace } from "./scratch.js";
import { temporalAddress } from "./temporal.js";

export function libraryWorld(shared: ConnectOptions = {}) {
  const space = workspace();
  const warnings: string[] = [];
  const where = {
    ...{ address: temporalAddress(), home: join(space.dir, "home"), taskQueue: uniqueId("library") },
    warn: (message: string) => void warnings.push(message),
    ...shared,
  };
  const closedLater = (curfew: Curfew): Curfew => {
    onTestFinished(() => curfew.close({ graceSeconds: 0 }));
    return curfew;
  };
  return {
    ...{ ...space, where, warnings },
    start: (options: StartOptions = {}) => Curfew.start({ ...where, ...options }).then(closedLater),
    connect: (options: ConnectOptions = {}) => Curfew.connect({ ...where, ...options }).then(closedLater),
    /** Writes a file named `flow` that starts at its first group or step, on the worker's model `m`. */
    define({ runtime = {}, input, ...rest }: Record<string, object>) {
      const [first] = (rest.for_each ?? rest.agents) as { name: string }[];
      const settings = { provider: "openai", default_model: "m", ...runtime };
      const workflow = { name: "flow", entry_point: first?.name, input, runtime: settings };
      return space.write("flow.yaml", { workflow, agents: [], ...rest });
    },
  };
}

export async function eventsOf(handle: { events(): AsyncIterable<CurfewEvent> }): Promise<CurfewEvent[]> {
  const events: CurfewEvent[] = [];
  for await (const event of handle.events()) events.push(event);
  return events;
}

export function questionOf<Question>(handle: { questions(): Promise<Question[]> }) {
  return until("a question", async () => (await handle.questions())[0]);
}

/** A promise, and the function that fulfils it. */
export function gate() {
  let open = (): void => undefined;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** A tool with side effects, whose call stays in flight until it is released. */
export function heldCharge() {
  const [began, release] = [gate(), gate()];
  const run = (): Promise<string> => {
    began.open();
    return release.opened.then(() => "charged");
  };
  return { began, release, charge: defineTool({ name: "charge", description: "", input: z.object({}), run }) };
}
