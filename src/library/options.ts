// The options of the library's calls. Those of its worker are in src/worker/options.ts.
import type { WorkerInterceptors } from "@temporalio/worker";
import * as z from "zod";
import { SERVER_OPTIONS, type ServerOptions } from "../client/server-options.js";
import type { Labels, ResumeChoices } from "../client/start.js";
import { isObject, type Json } from "../core/json.js";
import { isName } from "../core/session/input.js";
import type { RunLimits } from "../core/stored/index.js";
import type { Options } from "../settings/options.js";
import { byName, callback, count, flag, hasMethods, is, listOf, name, shape, text } from "../settings/options.js";
import type { WorkflowFile } from "../spec/workflow-file.js";
import { WORKER_OPTIONS, type WorkerOptions } from "../worker/options.js";

const interceptors = listOf(is("an interceptor", isObject));
const client = shape({ workflow: interceptors, schedule: interceptors, activity: interceptors, nexus: interceptors });

const CLIENT = {
  /** Where work is started, and what the worker polls. Default `curfew`. */
  taskQueue: name,
  /** Temporal's interceptors for the client. */
  interceptors: shape<Pick<WorkerInterceptors, "client">>({ client }),
  /** Told what an operator would want to know. By default it goes to standard error. */
  warn: WORKER_OPTIONS.warn,
};

export const CONNECT_OPTIONS = { ...SERVER_OPTIONS, ...CLIENT };

/** Which Temporal server to use, and how. */
export interface ConnectOptions extends ServerOptions, Options<typeof CLIENT> {}

const deploymentName = is("a name with no dot", (value) => isName(value) && !String(value).includes("."));

/** For the Temporal worker that curfew makes itself. A plugin's is the application's to set. */
const OWN_WORKER = {
  /** Temporal's interceptors. Those of workflows go in a bundle, and so need `curfewPlugin`. */
  interceptors: shape<Pick<WorkerInterceptors, "client" | "activity">>({ client, activity: listOf(callback()) }),
  /** Model calls, tools and scripts that the worker takes from its task queue at once. Default 5000. */
  maxConcurrentActivityTaskExecutions: count,
  /** Workflow tasks that the worker runs at once. Default 40. */
  maxConcurrentWorkflowTaskExecutions: z.int("must be a whole number above 1").min(2),
  /** Joins this Temporal Worker Deployment. The worker gets work once its build is made the current one. */
  deployment: shape<{ name: string; buildId: string }>({ name: deploymentName, buildId: name }, "name", "buildId"),
  /** Told if the worker fails for good and takes no more work. End the process then, so that it is started again. */
  onWorkerFailure: callback<(error: Error) => void>(),
};

export const START_OPTIONS = { ...CONNECT_OPTIONS, ...WORKER_OPTIONS, ...OWN_WORKER };

export interface StartOptions extends Omit<ConnectOptions, "interceptors">, WorkerOptions, Options<typeof OWN_WORKER> {}

export const LABEL_OPTIONS = {
  /** Your own, as Temporal's client takes it. No key may start with `curfew`. */
  memo: is<Labels["memo"]>('an object with no key that starts with "curfew"', (value) => {
    return isObject(value) && !Object.keys(value).some((key) => key.startsWith("curfew"));
  }),
  /** Your own, as Temporal's client takes them. */
  typedSearchAttributes: is<Labels["typedSearchAttributes"]>("a list of { key, value }", (value) => {
    const isPair = (pair: unknown) => isObject(pair) && isObject(pair.key);
    return hasMethods(value, "getAll") || (Array.isArray(value) && value.every(isPair));
  }),
};

// The inputs and the limits have checks of their own.
const ATTEMPT_OPTIONS = {
  inputs: byName(z.custom<Json>()),
  /** Limits that win over the file's. */
  limits: z.custom<RunLimits>(),
  /** Takes the first option of each gate. It approves no tool call. */
  skipGates: flag,
};

export const RUN_OPTIONS = {
  ...ATTEMPT_OPTIONS,
  ...LABEL_OPTIONS,
  /** The same file and inputs with the same id attach to that run, open or closed. Others are rejected. Default: a new id. */
  id: text,
  /** Runs only this many items, and stops with a message that says what all would cost. `resume` runs the rest. */
  sample: count,
  /** The id of a run whose results stand for the items that have not changed, or `last` for this file's latest. */
  reuse: name,
};

export interface RunOptions extends Options<typeof RUN_OPTIONS> {}

const NEXT_ATTEMPT = {
  ...ATTEMPT_OPTIONS,
  /** The file as it now is. By default, the one of the same name that the worker serves. */
  workflow: z.custom<WorkflowFile>(),
};

const CHOICES = { fresh: flag, only: listOf(name), accept: listOf(name), failed: flag, message: name };

export const RESUME_OPTIONS = { ...NEXT_ATTEMPT, ...CHOICES };

/** `inputs` and `limits` are laid over the earlier attempt's. */
export interface ResumeOptions extends Options<typeof NEXT_ATTEMPT>, ResumeChoices {}
