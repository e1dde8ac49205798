// Delivers a run's notices. Only the worker knows where to.
import { createHmac } from "node:crypto";
import { activityInfo, Context } from "@temporalio/activity";
import { ApplicationFailure } from "@temporalio/common";
import { codeOf, messageOf } from "../../src/core/errors.js";
import { NOTIFIER, notifierId } from "../../src/core/ids.js";
import type { Delivery, Posted } from "../../src/core/stored/index.js";
import { endsOf } from "../../src/core/text.js";
import type { Notify } from "../../src/settings/served.js";
import { httpFetch } from "../../src/system/http.js";
import { askedWaitMs } from "../../src/system/retry-after.js";
import { safe } from "../../src/system/safe.js";
import { MASK, Secrets } from "../common/secrets.js";
import { runProcess } from "../process/index.js";
import type { Resources } from "../worker/resources.js";
import { type Layout, type NoticeMarkup, textFor } from "./notice-text.js";

const TIMEOUT_MS = 30_000;
const LONGEST_WAIT_MS = 3600_000;
/** At the notifier's intervals, these take about three minutes. */
const DOUBTFUL_TRIES = 10;
const READ_BYTES = 8000;
const ADDRESS = /https?:\/\/[^\s"'<>]+/gi;

export async function post({ client, taskQueue }: Resources, posted: Posted): Promise<void> {
  const start = { workflowId: notifierId(posted.root), taskQueue, workflowRunTimeout: "7 days" } as const;
  await client().workflow.signalWithStart(NOTIFIER.type, { ...start, signal: NOTIFIER.signal, signalArgs: [posted] });
}

export async function notify(resources: Resources, delivery: Delivery): Promise<void> {
  const { registry, secrets, commandLine, draining } = resources;
  const target = registry.of(delivery.file, ({ notify }) => notify !== undefined).served?.notify;
  if (!target) return;
  const unreached = (error: Error): DeliveryProblem => ({ why: codeOf(error?.cause) || messageOf(error) });
  const body = bodyFor(target, secrets.hide(delivery), commandLine);
  const problem = await deliver(resources, target, body).catch(unreached);
  if (!problem) return;
  const shown = (text = "") =>
    withoutAddress(target, secrets.hide(safe(text)))
      .replace(/\s+/g, " ")
      .trim();
  const [why, said] = [problem.why, problem.said].map((text) => endsOf(shown(text), 500).join(" … "));
  const next = problem.final ? "It is dropped" : "It will be tried again";
  const message = `notify could not deliver a notice: ${why}${said && `, saying "${said}"`}. ${next}.`;
  // A receiver's words may hold a request's id, and would then be new at each try.
  if (!draining.aborted) registry.warnOnce(message, `${delivery.file.name} ${why} ${next}`);
  const { final: nonRetryable, waitMs: nextRetryDelay } = problem;
  throw ApplicationFailure.create({ message, type: "NotifyError", nonRetryable, nextRetryDelay });
}

/** `said` is the receiver's own words. */
type DeliveryProblem = { why: string; said?: string; final?: boolean; waitMs?: number };

async function deliver(resources: Resources, target: Notify, body: string): Promise<DeliveryProblem | undefined> {
  const { cwd, draining } = resources;
  const signature = target.secret && `sha256=${createHmac("sha256", target.secret).update(body).digest("hex")}`;
  const signal = AbortSignal.any([Context.current().cancellationSignal, draining, AbortSignal.timeout(TIMEOUT_MS)]);
  if ("command" in target) {
    const { command, args } = target;
    const env = { ...process.env, CURFEW_SIGNATURE: signature };
    const ran = await runProcess({ command, args, cwd, env, stdin: `${body}\n`, signal, maxBytes: READ_BYTES });
    return ran.exitCode === 0 ? undefined : { why: `its command exited with ${ran.exitCode}`, said: ran.stderr };
  }
  const { format } = target;
  const headers = new Headers(target.headers);
  if (!headers.has("content-type"))
    headers.set("content-type", format === "text" ? "text/plain; charset=utf-8" : "application/json");
  if (signature) headers.set("x-curfew-signature", signature);
  const url = new URL(target.url);
  // Otherwise Discord reports no error for a message that it fails to save.
  if (format === "discord" && !url.searchParams.has("wait")) url.searchParams.set("wait", "true");
  const response = await httpFetch(url, { method: "POST", headers: [...headers], body, signal, redirect: "manual" });
  if (response.ok) return void (await response.body?.cancel());
  const { status } = response;
  const asked = askedWaitMs(Object.fromEntries(response.headers));
  const [said, waitMs] = [await startOf(response).catch(() => ""), asked && Math.min(asked, LONGEST_WAIT_MS)];
  return { why: `its address answered with HTTP ${status}`, said, final: isFinal(status, format), waitMs };
}

/** Whether the receiver would refuse again. Later notices must not wait behind such a one. */
function isFinal(status: number, format: Notify["format"]): boolean {
  // Mattermost answers 501 if its webhooks are switched off.
  if (status === 408 || status === 429 || (status >= 500 && status !== 501)) return false;
  // A chat's 403 or 404 is a revoked webhook. A user's own service may answer so while it is being deployed.
  return format !== "json" || [400, 410, 413, 422].includes(status) || activityInfo().attempt >= DOUBTFUL_TRIES;
}

async function startOf(response: Response): Promise<string> {
  let bytes = Buffer.alloc(0);
  for await (const chunk of response.body ?? []) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length >= READ_BYTES) break;
  }
  return bytes.toString("utf8", 0, READ_BYTES);
}

/** A webhook's address is its key, and a receiver may echo any part of it. A command may take one from anywhere. */
function withoutAddress(target: Notify, text: string): string {
  const given = "url" in target ? [target.url] : (target.args.join(" ").match(ADDRESS) ?? []);
  const urls = given.flatMap((each) => (URL.canParse(each) ? new URL(each) : []));
  const parts = urls.flatMap((url) => [url.hostname, ...url.href.split(/[/?&=]/), ...url.searchParams.values()]);
  const paths = urls.map(({ pathname }) => pathname).filter((path) => path !== "/");
  return new Secrets(parts).hide(
    paths.reduce((rest, path) => rest.replaceAll(path, MASK), text.replace(ADDRESS, MASK)),
  );
}

/**
 * What a chat takes for its own, even in a code block: `<!channel>`, `<users/all>`, `@everyone` or `&lt;`. Each gets a
 * space of no width, since Google Chat would show Slack's escapes as they are.
 */
const ACTIVE = /<(?=[!@#]|\w+[:/])|@(?=(everyone|here|channel|all)\b)|&(?=(amp|lt|gt);)/gi;
/** Mattermost rewrites any `<a|b>` as `[b](a)`, which would garble a shell command that waits for approval. */
const LINK = /<(?=[^\n|]*\|[^\n>]*>)/g;

const CHAT: NoticeMarkup = {
  name: (text) => `\`${text.replaceAll("`", "'")}\``,
  quote: (text) => `\`\`\`\n${text.replace(/`(?=`)/g, "`\u200b")}\n\`\`\``,
  // What a chat would act on is spelled in another way that a shell reads alike. A ` or a < is always within quotes.
  command(line) {
    const spelled = line.replace(/[`<]/g, (mark) => `'"$(printf '\\${mark.charCodeAt(0).toString(8)}')"'`);
    return `\`${spelled.replace(ACTIVE, "$&''")}\``;
  },
  finish: (text) => text.replace(ACTIVE, "$&\u200b").toWellFormed(),
};

const PLAIN: NoticeMarkup = {
  name: (text) => text,
  quote: (text) => `> ${text.replaceAll("\n", "\n> ")}`,
  command: (line) => line,
  // One character at a time, so that an escape sequence cannot hide a part of what is to be approved.
  finish: (text) => [...text].map(safe).join(""),
};

/** The body that each `format` of `notify` sends. */
export function bodyFor(target: Notify, delivery: Delivery, commandLine: Layout["commandLine"]): string {
  const chat = (most: number) => textFor(delivery, { markup: CHAT, commandLine, fits: ({ length }) => length <= most });
  // Slack may split a text of over 4,000 characters. Discord takes this format at `/slack`, up to its own limit.
  const slackMost = "url" in target && /\/slack\/?(\?|$)/.test(target.url) ? 2000 : 4000;
  return {
    json: () => JSON.stringify(fieldsOf(delivery, chat(Number.POSITIVE_INFINITY))),
    slack: () => JSON.stringify({ text: chat(slackMost).replace(LINK, "\uff1c") }),
    discord: () => JSON.stringify({ content: chat(2000), allowed_mentions: { parse: [] } }),
    // ntfy makes an attachment of 4,096 bytes or more.
    text: () => textFor(delivery, { markup: PLAIN, commandLine, fits: (text) => Buffer.byteLength(text) < 4096 }),
  }[target.format]();
}

function fieldsOf({ root, notices, count }: Delivery, text: string): object {
  const [first] = notices;
  const head = { type: first.type, id: root, event_id: first.key, text };
  if (first.type === "ended") {
    const { state, reason, message, cost_usd, items } = first;
    return { ...head, state, reason, message, cost_usd, items };
  }
  if (first.type === "question")
    return { ...head, count, questions: notices.flatMap((each) => ("question" in each ? each.question : [])) };
  const sessions = notices.flatMap((each) =>
    "session" in each ? { id: each.session, reason: each.reason, message: each.message } : [],
  );
  return { ...head, count, sessions };
}
