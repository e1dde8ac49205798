// Today's workflow code must replay every saved history, since users have open runs like them.
import { DefaultLogger, Runtime } from "@temporalio/worker";
import { expect, test } from "vitest";
import { bundlePath } from "../../src/worker/curfew-worker.js";
import * as workflows from "../../workflows/index.js";
import { faultsInReplay, load, SETS } from "./replay.js";

Runtime.install({ logger: new DefaultLogger("ERROR"), telemetryOptions: { logging: { filter: "off" } } });

const bundle = { codePath: bundlePath() };

const typeOf = ({ history }: ReturnType<typeof load>[number]) =>
  history.events[0].workflowExecutionStartedEventAttributes.workflowType.name;

test.each(SETS)("the histories of %s replay, with the same inputs and results", async (set) => {
  expect(await faultsInReplay(bundle, load(set))).toEqual([]);
});

test("every workflow type has a saved history, and the long-lived ones one that continues as new", () => {
  const histories = SETS.flatMap(load);
  // Histories are recorded for each release, and none has had agentForEach.
  const released = Object.keys(workflows).filter((type) => type !== "agentForEach");
  expect(new Set(histories.map(typeOf))).toEqual(new Set(released));
  const continued = histories.filter(
    ({ history }) => history.events.at(-1).workflowExecutionContinuedAsNewEventAttributes,
  );
  expect(continued.map(typeOf)).toEqual(expect.arrayContaining(["agentSession", "curfewGroup", "curfewRun"]));
});

test.each([
  ["another activity", '"curfewTool"', '"curfewOther"', /curfewOther/],
  ["another input", /"data":"[^"]+"(?=}]},"scheduleTo)/, `"data":"${btoa("{}")}"`, /no longer carries/],
])("a history with %s is refused", async (_, from, to, fault) => {
  const saved = JSON.stringify(load("0.1.0").find((each) => each.workflowId === "busy"));
  expect(await faultsInReplay(bundle, [JSON.parse(saved.replace(from, to))])).toEqual([expect.stringMatching(fault)]);
});
