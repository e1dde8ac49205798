// Replays saved histories. Temporal compares only the kinds of commands, so this compares what they carry too.
import { readdirSync, readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { gunzipSync } from "node:zlib";
import { Worker } from "@temporalio/worker";

const root = new URL("histories/", import.meta.url);
export const SETS = readdirSync(root);

export function load(set: string) {
  return readdirSync(new URL(set, root)).map((name) =>
    JSON.parse(gunzipSync(readFileSync(new URL(`${set}/${name}`, root))).toString()),
  );
}

function payloadsIn(value) {
  if (!value || typeof value !== "object") return [];
  return value.metadata?.encoding && value.data ? [value] : Object.values(value).flatMap(payloadsIn);
}

/** The values that the workflow sent in `event`. A search attribute passes through no codec, and a summary only shows. */
function sentIn(event) {
  const [attributes] = Object.entries(event).flatMap(([key, value]) => (key.endsWith("Attributes") ? [value] : []));
  const { input, memo, upsertedMemo, result, failure, activityId, workflowId, workflowExecution } = attributes;
  const payloads = attributes.workflowTaskCompletedEventId
    ? payloadsIn([input, memo, upsertedMemo, result, failure])
    : [];
  const values = payloads.map(({ data }) => JSON.parse(Buffer.from(data, "base64")));
  return { to: workflowId ?? workflowExecution?.workflowId, activityId, values };
}

/** What is wrong when `workflowBundle` replays `histories`, a line for each history that it does not make again. */
export async function faultsInReplay(workflowBundle, histories): Promise<string[]> {
  const sent = new Map<string, unknown[]>();
  const listener = {
    decode: async (payloads) => payloads,
    async encode(payloads, { workflowId, activityId }) {
      const values = payloads.filter(({ data }) => data?.length).map(({ data }) => JSON.parse(Buffer.from(data)));
      const place = `${workflowId} ${activityId}`;
      sent.set(place, [...(sent.get(place) ?? []), ...values]);
      return payloads;
    },
  };
  const options = { workflowBundle, dataConverter: { payloadCodecs: [listener] } };
  const errors = [];
  for await (const { error } of Worker.runReplayHistories(options, histories)) errors.push(error?.message ?? "");
  return histories.flatMap(({ workflowId, history }, index) => {
    if (errors[index] !== "") return `${workflowId}: ${errors[index] ?? "it was not replayed"}`;
    for (const event of history.events) {
      const { to = workflowId, activityId, values } = sentIn(event);
      const again = sent.get(`${to} ${activityId}`) ?? [];
      const missing = values.find((value) => !again.some((each) => isDeepStrictEqual(each, value)));
      if (missing !== undefined)
        return `${workflowId}: event ${event.eventId} no longer carries ${JSON.stringify(missing)}`;
    }
    return [];
  });
}
