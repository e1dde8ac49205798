// Today's workflow code must replay every saved history, since users have open runs like them.
import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { expect, test } from "vitest";
import { bundlePath } from "../../src/runtime/worker.js";
import * as workflows from "../../workflows/index.js";

Runtime.install({ logger: new DefaultLogger("ERROR"), telemetryOptions: { logging: { filter: "off" } } });

const root = new URL("histories/", import.meta.url);
const options = { workflowBundle: { codePath: bundlePath() } };
const sets = readdirSync(root);

function load(set: string) {
  return readdirSync(new URL(set, root)).map((name) =>
    JSON.parse(gunzipSync(readFileSync(new URL(`${set}/${name}`, root))).toString()),
  );
}

const typeOf = ({ history }: ReturnType<typeof load>[number]) =>
  history.events[0].workflowExecutionStartedEventAttributes.workflowType.name;

test.each(sets)("the histories of %s replay", async (set) => {
  const histories = load(set);
  const outcomes = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(options, histories)) {
    outcomes.push(error && `${workflowId}: ${error.message}`);
  }
  expect(outcomes.filter(Boolean)).toEqual([]);
  expect(outcomes).toHaveLength(histories.length);
});

test("every workflow type has a saved history, and the long-lived ones one that continues as new", () => {
  const histories = sets.flatMap(load);
  expect(new Set(histories.map(typeOf))).toEqual(new Set(Object.keys(workflows)));
  const continued = histories.filter(
    ({ history }) => history.events.at(-1).workflowExecutionContinuedAsNewEventAttributes,
  );
  expect(continued.map(typeOf)).toEqual(expect.arrayContaining(["agentSession", "curfewGroup", "curfewRun"]));
});

test("a history that the code would not have made is refused", async () => {
  const { workflowId, history } = sets.flatMap(load).find((each) => each.workflowId === "busy");
  const changed = JSON.parse(JSON.stringify(history).replace('"curfewTool"', '"curfewOther"'));
  await expect(Worker.runReplayHistory(options, changed, workflowId)).rejects.toThrow(/curfewOther/);
});
