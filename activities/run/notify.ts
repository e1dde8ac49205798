// Delivers a run's notices. Only the worker knows where to.

import { createHmac } from "node:crypto";
import { Context } from "@temporalio/activity";
import { ApplicationFailure } from "@temporalio/common";
import { type Delivery, NOTIFIER, notifierId, type Posted } from "../../src/core/notices.js";
import type { Notify } from "../../src/core/served.js";
import { messageOf, oneLine } from "../../src/core/text.js";
import { httpFetch } from "../../src/system/http.js";
import { runProcess } from "../process/index.js";
import type { Resources } from "../worker/resources.js";
import { messageFor } from "./notice-text.js";

const TIMEOUT_MS = 30_000;
/** The receiver has understood and refused, and would again. Later notices must not wait behind this one. */
const REFUSALS = [400, 413, 422];

export async function post({ client, taskQueue }: Resources, posted: Posted): Promise<void> {
  await client().workflow.signalWithStart(NOTIFIER.type, {
    workflowId: notifierId(posted.root),
    taskQueue,
    workflowRunTimeout: "7 days",
    signal: NOTIFIER.signal,
    signalArgs: [posted],
  });
}

export async function notify(resources: Resources, delivery: Delivery): Promise<void> {
  const { registry, secrets, commandLine, draining, cwd } = resources;
  const target = registry.of(delivery.file, ({ notify }) => notify !== undefined).served?.notify;
  if (!target) return;
  const body = JSON.stringify(secrets.hide(messageFor(delivery, commandLine)));
  const signature = target.secret && `sha256=${createHmac("sha256", target.secret).update(body).digest("hex")}`;
  const signal = AbortSignal.any([Context.current().cancellationSignal, draining, AbortSignal.timeout(TIMEOUT_MS)]);
  const problem = await deliver(target, { body, signature, signal, cwd }).catch(
    (error): Problem => ({ why: messageOf(error?.cause?.code ?? error) }),
  );
  if (!problem) return;
  const message = `notify could not deliver a notice: ${oneLine(secrets.hide(problem.why), 500)}`;
  if (!draining.aborted) registry.warnOnce(`${message}. The run goes on.`);
  throw ApplicationFailure.create({ message, type: "NotifyError", nonRetryable: problem.final });
}

type Problem = { why: string; final?: boolean };

async function deliver(
  target: Notify,
  { body, signature, signal, cwd }: { body: string; signature?: string; signal: AbortSignal; cwd: string },
): Promise<Problem | undefined> {
  if ("command" in target) {
    const { command, args } = target;
    const env = { ...process.env, CURFEW_SIGNATURE: signature };
    const { exitCode } = await runProcess({ command, args, cwd, env, stdin: `${body}\n`, signal, maxBytes: 1000 });
    return exitCode === 0 ? undefined : { why: `its command exited with ${exitCode}` };
  }
  const headers = {
    ...target.headers,
    "content-type": "application/json",
    ...(signature && { "x-curfew-signature": signature }),
  };
  const response = await httpFetch(target.url, { method: "POST", headers, body, signal, redirect: "manual" });
  await response.body?.cancel();
  if (response.ok) return undefined;
  return { why: `its address answered with HTTP ${response.status}`, final: REFUSALS.includes(response.status) };
}
