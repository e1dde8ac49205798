// A session or a run keeps the rules that it started with. docs/architecture.md says how to change them.
import { BILLED_HEARTBEAT_MS } from "../limits/clock.js";
import { cutMiddle } from "../text.js";
import type { Rules } from "./rules.js";
import { V1 } from "./v1.js";

export type { Rules };

export const CURRENT_RULES: Rules = {
  lastReplies: 3,
  voidsAnswer: ({ error }) => error === true,
  renewsCorrections: true,
  cutAnswer: cutMiddle,
  tellsReaders: true,
  marksLastReply: true,
  pinsApprovals: true,
  tracksWrites: true,
  recoversChildren: true,
  keepsTwins: true,
  terminatesPlainly: true,
  outlastsOutages: true,
  namesItems: true,
  countsItems: true,
  sparesHealthyWork: true,
  excusedInterruptions: 5,
  heedsWorkers: true,
  takesAttachments: true,
  defersPayments: true,
  heartbeatMs: BILLED_HEARTBEAT_MS,
  hostSliceMs: (awayMs) => Math.max(10_000, awayMs / 10),
  denialSynonyms: ["Read-only file system", "read-only file system"],
  templateSteps: 15_000_000,
};

const VERSIONS = [V1, CURRENT_RULES];

export const RULES_VERSION = VERSIONS.length;

/** What 0.1.0 stored has no version. */
export function rulesOf(version = 1): Rules {
  return VERSIONS[version - 1] ?? CURRENT_RULES;
}
