import { ownQueue } from "../core/ids.js";
import { shellWord } from "../core/text.js";

/** The words of the command that gets a worker onto `taskQueue`. */
export function carryOnWords(taskQueue: string): string[] {
  const prefix = ownQueue("");
  if (taskQueue.startsWith(prefix)) return ["resume", taskQueue.slice(prefix.length)];
  return ["worker", "FILE", "--task-queue", taskQueue];
}

/** The same advice as the end of a sentence. */
export function howToCarryOn(taskQueue: string): string {
  return `carry on with \`curfew ${carryOnWords(taskQueue).map(shellWord).join(" ")}\``;
}

export function blockedWords(id: string, bug: string): string {
  return (
    `"${id}" is blocked by a fault in the workflow code: ${bug}. Nothing is lost. ` +
    "It goes on when its workers run the version of curfew that it started on, or one that mends this."
  );
}
