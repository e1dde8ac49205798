import type { Client } from "@temporalio/client";
import type { LoadedDataConverter, Payload, SerializationContext } from "@temporalio/common";
import { defaultPayloadConverter } from "@temporalio/common";
import {
  decodeExternalStorageReferences,
  decodeOptionalFailureToOptionalError,
  externalStorageRetrieveVisitOptions,
  limit,
  visit,
  walkGetWorkflowExecutionHistoryResponse as walk,
} from "@temporalio/common/internal/internal-non-workflow";
import type { temporal } from "@temporalio/proto";
import { CurfewError } from "../core/errors.js";
import type { Json } from "../core/json.js";
import type { Memos } from "../core/stored/index.js";
import { oneLine } from "../core/text.js";

export type RawEvent = temporal.api.history.v1.IHistoryEvent;
type RawPayloads = temporal.api.common.v1.IPayloads | null | undefined;
type RawMemo = temporal.api.common.v1.IMemo | null | undefined;
type RawFailure = temporal.api.failure.v1.IFailure | null | undefined;

/** The workflow, or the activity of it, that payloads belong to. A codec may choose its key by that. */
export interface PayloadOwner {
  id: string;
  activityId?: string;
}

/**
 * Decodes payloads through the client's data converter, codecs and external storage included. The SDK has no public way
 * to do that for a single event, so this file uses its internal helpers.
 */
export class PayloadDecoder {
  private readonly converter: LoadedDataConverter;
  private readonly storeLimit = limit(16);

  constructor(private readonly client: Client) {
    this.converter = client.workflow.options.loadedDataConverter;
  }

  async value<Value>(payloads: RawPayloads, owner: PayloadOwner, index = 0): Promise<Value | undefined> {
    const payload = (await this.open(payloads, owner))[index];
    return payload && this.converter.payloadConverter.fromPayload<Value>(payload, this.contextOf(owner));
  }

  /** A workflow's result. `text` is the JSON as it was stored. */
  async result(payloads: RawPayloads, owner: PayloadOwner): Promise<{ result: Json; text: string }> {
    const [payload] = await this.open(payloads, owner);
    const result = (payload && this.converter.payloadConverter.fromPayload<Json>(payload)) ?? null;
    const plain = Buffer.from(payload?.metadata?.encoding ?? []).toString() === "json/plain";
    return { result, text: plain ? Buffer.from(payload?.data ?? []).toString() : JSON.stringify(result) };
  }

  memo<Key extends keyof Memos>(memo: RawMemo, key: Key, id: string): Promise<Memos[Key] | undefined> {
    const payload = memo?.fields?.[key];
    return payload ? this.value({ payloads: [payload] }, { id }) : Promise.resolve(undefined);
  }

  async error(failure: RawFailure, owner: PayloadOwner): Promise<Error | undefined> {
    await this.retrieve({ workflowExecutionFailedEventAttributes: { failure } }, owner);
    return decodeOptionalFailureToOptionalError(this.converter, failure, this.contextOf(owner));
  }

  /** Payloads as the payload converter would get them. */
  private async open(payloads: RawPayloads, owner: PayloadOwner): Promise<Payload[]> {
    const result = { payloads: [...(payloads?.payloads ?? [])] };
    await this.retrieve({ workflowExecutionCompletedEventAttributes: { result } }, owner);
    let opened = result.payloads;
    for (const codec of this.converter.payloadCodecs.toReversed())
      opened = await codec.decode(opened, this.contextOf(owner));
    const encoding = Buffer.from(opened[0]?.metadata?.encoding ?? []).toString();
    if (
      !/^(json\/|binary\/(plain|null|protobuf)$|$)/.test(encoding) &&
      this.converter.payloadConverter === defaultPayloadConverter
    ) {
      const advice = "Give the command the workers' codec with --codec, or the library with payloadCodecs.";
      throw new CurfewError(`The payloads of "${owner.id}" are encoded (${oneLine(encoding, 80)}). ${advice}`);
    }
    return opened;
  }

  /** Replaces, in place, references to the payload store by what they name. */
  private async retrieve(event: RawEvent, owner: PayloadOwner): Promise<void> {
    const page = { history: { events: [event] } };
    const { externalStorage } = this.converter;
    await decodeExternalStorageReferences(page, walk, this.converter, { initialContext: this.contextOf(owner) });
    const options = { externalStorage, payloadCache: false as const, driverOperationLimit: this.storeLimit };
    await visit(page, walk, externalStorageRetrieveVisitOptions(options));
  }

  private contextOf({ id: workflowId, activityId }: PayloadOwner): SerializationContext {
    const { namespace } = this.client.options;
    return activityId === undefined
      ? { type: "workflow", namespace, workflowId }
      : { type: "activity", namespace, workflowId, activityId, isLocal: false };
  }
}
