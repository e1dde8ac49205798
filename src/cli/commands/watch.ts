import { CurfewError, failAfter } from "../../core/errors.js";
import type { LaunchFlags } from "../flags.js";
import { connected, inContext, loadStart } from "../running/context.js";
import { commandLine } from "../running/hints.js";
import { endingOf, report } from "../running/result.js";
import { EXIT } from "../terminal.js";
import { View } from "../view/index.js";

/** `curfew watch`. Gives the exit code that `run` would, or 0 if it is left early. */
export function watch(given: string, flags: LaunchFlags): Promise<number> {
  return inContext(flags, async (context) => {
    const here = await connected(context, "client");
    const { link, reporter, signals } = here;
    const { locate } = await import("../../readers/locate.js");
    const { statusOf } = await import("../../readers/status.js");
    const { id, queued } = await locate(link.client, given);
    if (queued) throw new CurfewError(`"${given}" has not started. Watch its run.`);
    reporter.id = id;
    const { unattended, ended_at } = await statusOf(link.client, id);
    if (!ended_at) reporter.tell(`Watching ${id}. Ctrl-C leaves it as it is.`);
    if (unattended) reporter.warn(`No worker is taking up its work. See: ${commandLine(["status", id], flags)}`);

    const view = new View(here, { asks: false });
    const first = await Promise.race([endingOf(here, { id }), signals.first]).catch(failAfter(() => view.close()));
    const ending = typeof first === "string" ? undefined : first;
    const run = ending && (await (await loadStart()).recorded(link.client, id));
    await view.close(ending, run?.summary);
    if (ending && (await import("../../history/executions.js")).isRun(run?.type)) return report(here, ending, run);
    if (!ending || !("failure" in ending)) return EXIT.done;
    reporter.warn(ending.failure.message);
    return EXIT.failed;
  });
}
