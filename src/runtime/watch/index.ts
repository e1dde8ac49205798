// Looking at runs and sessions, and acting on them, through a Temporal client. None of it loads the worker.
export { answer, cancel, changeRunLimits, setLimits, steer } from "./act.js";
export { type FollowOptions, follow } from "./follow.js";
export { type Listed, type ListOptions, listRuns } from "./list.js";
export { openQuestions } from "./live.js";
export { type ItemReport, type Report, reportOf } from "./report.js";
export type { State } from "./state.js";
export { type RunReport, type SessionReport, type Status, statusOf } from "./status.js";
export { transcriptsOf } from "./transcripts.js";
