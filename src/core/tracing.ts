import type { Usage } from "./usage.js";

/** What a workflow tells its worker when it closes, for its span. It enters no history. */
export interface Closing {
  /** The agent's or the file's. */
  name?: string;
  usage?: Usage;
  /** The limit that stopped it, or the type of its failure. */
  error?: string;
}
