import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Payload, PayloadCodec, SerializationContext } from "@temporalio/common";
import { connect, type Link } from "../client/connection.js";
import { readProfile } from "../client/profile.js";
import { CurfewError, failAs, messageOf } from "../core/errors.js";
import type { ConnectFlags } from "./flags.js";

/** Connects to the server that the flags and the environment name, with their codec. */
export async function connectBy(
  { address, namespace, codec: given }: ConnectFlags,
  notify: (message: string) => void,
  preload?: () => Promise<unknown>,
): Promise<Link> {
  const { endpoint, auth } = (await readProfile()).codec;
  const codec = given ?? (process.env.CURFEW_CODEC || endpoint);
  const payloadCodecs = !codec ? [] : /^https?:\/\//i.test(codec) ? [remoteCodec(codec, auth)] : await codecsIn(codec);
  return connect({ address, namespace, notify, payloadCodecs }, preload);
}

async function codecsIn(path: string): Promise<PayloadCodec[]> {
  const module = await import(pathToFileURL(resolve(path)).href).catch(failAs(`Cannot load the codec ${path}:`));
  const codecs: Partial<PayloadCodec>[] = [
    await (module.payloadCodecs ?? module.default?.payloadCodecs ?? module.default),
  ].flat();
  if (codecs.length > 0 && codecs.every((codec) => codec?.encode && codec.decode)) return codecs as PayloadCodec[];
  throw new CurfewError(`${path} must export payloadCodecs: a list of codecs, each with encode and decode.`);
}

/** A Temporal codec server, as the Web UI and the `temporal` command use. */
function remoteCodec(endpoint: string, authorization?: string): PayloadCodec {
  const send = async (action: string, payloads: Payload[], context?: SerializationContext): Promise<Payload[]> => {
    const { fetchBody } = await import("../system/http.js");
    const namespace = (context && "namespace" in context && context.namespace) || "default";
    const url = `${endpoint.replace(/\/+$/, "").replace("{namespace}", namespace)}/${action}`;
    const headers = {
      "content-type": "application/json",
      "x-namespace": namespace,
      ...(authorization && { authorization }),
    };
    const { Payload: Message } = (await import("@temporalio/proto")).default.temporal.api.common.v1;
    const inBase64 = ({ metadata, data }: Payload) =>
      Message.toObject(Message.create({ metadata, data }), { bytes: String, objects: true });
    const body = JSON.stringify({ payloads: payloads.map(inBase64) });
    try {
      const bytes = await fetchBody(url, { method: "POST", headers, body, signal: AbortSignal.timeout(30_000) });
      const reply: { payloads: object[] } = JSON.parse(new TextDecoder().decode(bytes));
      return reply.payloads.map((payload) => Message.fromObject(payload));
    } catch (error) {
      const { host } = new URL(endpoint);
      throw new CurfewError(`The codec server at ${host} could not ${action} a payload: ${messageOf(error)}`);
    }
  };
  return { encode: (...args) => send("encode", ...args), decode: (...args) => send("decode", ...args) };
}
