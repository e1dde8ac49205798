import { ApplicationFailure, isCancellation, TemporalFailure } from "@temporalio/workflow";
import { type FailureType, failure, failureOf } from "../../src/core/failure.js";
import type { Failure, InnerDetails, Lineage } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";

/** The server cuts down a failure that is too large, details and all. */
const MAX_MESSAGE = 8000;

/** A failure that closes a workflow and is never retried. */
export function fail(type: FailureType, message: string, details: Partial<InnerDetails> = {}): ApplicationFailure {
  return raise(failure(type, message, details));
}

/** The error that `failureOf` reads back as `failure`. */
export function raise({ type, message, ...details }: Failure): ApplicationFailure {
  // Half a surrogate pair would be written as invalid UTF-8, on which the SDK shuts the worker down.
  const error = ApplicationFailure.nonRetryable(
    clip(message, MAX_MESSAGE).toWellFormed(),
    type.toWellFormed(),
    details,
  );
  // A limit or a bad input is no bug, and a trace would bury the message in the Web UI.
  error.stack = "";
  return error;
}

export function budgetSpent(outcome: string): Error {
  const message = `The run has spent its budget_usd, so ${outcome}. Raise it, and resume.`;
  return fail("BudgetExceededError", message, { reason: "budget_usd" });
}

/** Our own failures are Temporal's. Data that is too large or too deep gives one of the other two. */
export function isBug(error: unknown, { unchecked }: Lineage): boolean {
  const fromData = error instanceof RangeError || (error instanceof Error && error.name === "TemplateError");
  return !(unchecked || fromData || error instanceof TemporalFailure);
}

/** What a caught error says. A bug is thrown on: no route or failure mode may go on from it. */
export function failureIn(error: unknown, lineage: Lineage): Failure {
  if (isBug(error, lineage)) throw error;
  return failureOf(error);
}

/** A parent that has gone, or a record or a message that cannot be made, must not change how a workflow ends. */
export function ignoreLoss(error: unknown): void {
  if (isCancellation(error)) throw error;
}
