// A session or a run keeps the rules that it started with. docs/architecture.md says how to change them.
import type { Rules } from "./rules.js";
import { V1 } from "./v1.js";
import { V2 } from "./v2.js";

export type { Rules };

export const CURRENT_RULES: Rules = {
  ...V2,
  reviewsDenied: true,
  allowsGivingUp: true,
  seesThroughSummaries: true,
  namesCacheReads: true,
  followsStepTimeout: true,
  countsFailures: true,
  haltsForQuotas: true,
  failsOnExit: true,
  holdsToValidators: true,
  excusesCancels: true,
  refusesTwins: true,
  keepsStrings: true,
  keepsDigits: true,
  notifiesOfItems: true,
  sharesScopes: true,
  checksChanges: true,
  staysWithServers: true,
  handsDownBudgets: true,
  keepsBranches: true,
  readsCredentials: true,
  judgesCommits: true,
};

const VERSIONS = [V1, V2, CURRENT_RULES];

export const RULES_VERSION = VERSIONS.length;

/** What 0.1.0 stored has no version. */
export function rulesOf(version = 1): Rules {
  return VERSIONS[version - 1] ?? CURRENT_RULES;
}
