import { setTimeout as sleep } from "node:timers/promises";
import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { getProfileName, loadSharedConfigFiles } from "@smithy/core/config";
import { AwsV4Signer } from "aws4fetch";
import { CurfewError, failAs, messageOf } from "../core/errors.js";
import { httpFetch } from "../system/http.js";
import { untilAborted } from "../system/wait.js";
import { type Blobs, sha256 } from "./format.js";

const ATTEMPTS = 4;
const REQUEST_TIMEOUT_MS = 60_000;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

type S3Reply = { status: number; body: Buffer };
type Account = Awaited<ReturnType<typeof openAccount>>;

/** The text of the first such element. S3's replies are too flat to need a parser. */
function element(xml: string, name: string): string | undefined {
  return new RegExp(`<${name}>([^<]*)</${name}>`)
    .exec(xml)?.[1]
    ?.replace(/&(?:#(\d+)|(\w+));/g, (all, code, word) =>
      code ? String.fromCodePoint(+code) : (ENTITIES[word] ?? all),
    );
}

function bodyOf({ status, body }: S3Reply): Buffer {
  if (status < 300) return body;
  const xml = body.toString();
  throw new Error([`HTTP ${status}`, element(xml, "Code"), element(xml, "Message")].filter(Boolean).join(", "));
}

/** Throws if there are no credentials, which would otherwise show only at the first large payload. */
async function openAccount(location: string, region: string) {
  // The provider keeps the keys that it has found, and renews those that are about to expire.
  // With no profile named, keys in the environment win over AWS_PROFILE, as they do for AWS's own command.
  const credentials = defaultProvider({ profile: "" });
  const needs = `The payload store ${location} needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, a profile or a role.`;
  await untilAborted(credentials(), AbortSignal.timeout(REQUEST_TIMEOUT_MS)).catch(failAs(needs));
  return { region, credentials };
}

/** Every request here is safe to repeat, and a failed one would fail a whole task, so brief faults are ridden out. */
async function request(aws: Account, method: string, url: string, body?: Uint8Array, abort?: AbortSignal) {
  // Signing the body's hash has the server refuse bytes that were damaged on the way.
  const headers = { "x-amz-content-sha256": sha256(body ?? "") };
  for (let attempt = 1; ; attempt++) {
    const signal = AbortSignal.any([AbortSignal.timeout(REQUEST_TIMEOUT_MS), ...(abort ? [abort] : [])]);
    try {
      const keys = await untilAborted(aws.credentials(), signal);
      const signer = new AwsV4Signer({ ...keys, region: aws.region, service: "s3", url, method, headers, body });
      const signed = Object.fromEntries((await signer.sign()).headers);
      const response = await httpFetch(url, { method, headers: signed, body, signal, redirect: "manual" });
      const reply: S3Reply = { status: response.status, body: Buffer.from(await response.arrayBuffer()) };
      if ((reply.status < 500 && reply.status !== 429) || attempt === ATTEMPTS) return reply;
    } catch (error) {
      const cause = (error instanceof Error && error.cause) || error;
      if (abort?.aborted || attempt === ATTEMPTS) throw new Error(`${new URL(url).origin}: ${messageOf(cause)}`);
    }
    await sleep(100 * 2 ** attempt * Math.random());
  }
}

/** A store in an S3-compatible bucket, reached with AWS's usual chain of credentials. */
export async function s3Blobs(location: string): Promise<Blobs> {
  const [bucket = "", ...rest] = location.slice("s3://".length).split("/");
  const folders = rest.filter(Boolean);
  if (!/^[a-z0-9][\w.-]+$/i.test(bucket) || folders.some((name) => /^\.\.?$/.test(name)))
    throw new CurfewError(`The payload store "${location}" must have the form s3://bucket/prefix.`);
  const { region, base } = await locateBucket(bucket);
  const aws = await openAccount(location, region);
  const root = folders.map((name) => `${name}/`).join("");
  const urlOf = (key: string) => `${base}/${(root + key).split("/").map(encodeURIComponent).join("/")}`;
  return {
    location,
    async put(key, bytes, signal) {
      bodyOf(await request(aws, "PUT", urlOf(key), bytes, signal));
    },
    async get(key, signal) {
      const reply = await request(aws, "GET", urlOf(key), undefined, signal);
      const missing = reply.status === 404 && element(reply.body.toString(), "Code") !== "NoSuchBucket";
      return missing ? undefined : bodyOf(reply);
    },
    async *list(prefix) {
      const first = `${base}/?list-type=2&prefix=${encodeURIComponent(root + prefix)}`;
      for (let url: string | undefined = first; url; ) {
        const xml: string = bodyOf(await request(aws, "GET", url)).toString();
        for (const entry of xml.split("<Contents>").slice(1))
          yield { key: (element(entry, "Key") ?? "").slice(root.length), size: Number(element(entry, "Size")) };
        const token = element(xml, "IsTruncated") === "true" && element(xml, "NextContinuationToken");
        url = token ? `${first}&continuation-token=${encodeURIComponent(token)}` : undefined;
      }
    },
    async remove(key) {
      const reply = await request(aws, "DELETE", urlOf(key));
      if (reply.status !== 404) bodyOf(reply);
    },
  };
}

// Where a bucket is comes from the variables and the profile that AWS's own tools read. The SDK's own look-ups are not public,
// pass over AWS_DEFAULT_REGION and a misspelt section, and end at the metadata service, so only its reader is used.
/** Other makers' endpoints, and names that a TLS wildcard cannot cover, take the bucket in the path. */
export async function locateBucket(bucket: string): Promise<{ region: string; base: string }> {
  const { env } = process;
  const [name, { configFile, credentialsFile }] = [getProfileName({}), await loadSharedConfigFiles()];
  const profile = { ...configFile[name], ...credentialsFile[name] };
  const slip = (what: string, keys: string) => new CurfewError(`${what}. Check ${keys} in the AWS profile "${name}".`);
  const region = env.AWS_REGION || env.AWS_DEFAULT_REGION || profile.region || "us-east-1";
  if (!/^[\w-]+$/.test(region)) throw slip(`"${region}" cannot name a region`, "AWS_REGION, or region");

  const services = profile.services ? configFile[`services.${profile.services}`] : {};
  if (!services) throw slip(`AWS's config file has no [services ${profile.services}]`, "services");
  const endpoint =
    env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || services["s3.endpoint_url"] || profile.endpoint_url;
  const ignores = env.AWS_IGNORE_CONFIGURED_ENDPOINT_URLS || profile.ignore_configured_endpoint_urls;
  if (endpoint && ignores?.toLowerCase() !== "true") {
    if (/^https?:\/\//.test(endpoint) && URL.canParse(endpoint))
      return { region, base: `${endpoint.replace(/\/+$/, "")}/${bucket}` };
    throw slip(
      `The S3 endpoint "${endpoint}" must be an http:// or https:// address`,
      "AWS_ENDPOINT_URL(_S3), or endpoint_url",
    );
  }
  const host = `s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  return { region, base: bucket.includes(".") ? `https://${host}/${bucket}` : `https://${bucket}.${host}` };
}
