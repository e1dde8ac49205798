import { condition, defineUpdate, setHandler, workflowInfo } from "@temporalio/workflow";
import { YEAR_MS } from "../../src/core/limits/clock.js";
import { matchAnswer } from "../../src/core/questions.js";
import { TIMERS } from "../../src/core/status.js";
import type { Answer, Counters, Lineage, Question } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import { fail } from "./failures.js";
import { countWait } from "./metrics.js";
import { postQuestion } from "./notices.js";
import { index, setMemos } from "./visibility.js";

/** Above this a memo draws the server's warnings. The `status` query always gives the whole question. */
const MAX_MEMO_TEXT = 200_000;

/** `question`, cut to a size that a memo or a signal can hold. */
export function abridged({ text, call, ...rest }: Question): Question {
  const shown = call && { call: { ...call, args: clip(call.args, MAX_MEMO_TEXT) } };
  return { ...rest, text: clip(text, MAX_MEMO_TEXT), ...shown };
}

/** Puts a workflow's questions to a person, one at a time, and takes the `answer` update. */
export class Asker {
  open: Question[] = [];
  /** What a sub-agent asks while this workflow waits for it. Only that sub-agent takes the answer. */
  below: Question[] = [];
  private answer?: Answer;

  /** `asked` numbers the questions, and must be kept through continue-as-new. */
  constructor(
    private readonly state: { asked: number },
    private readonly lineage: Lineage,
    private readonly onChange: () => void,
    private readonly counters?: () => Counters | undefined,
  ) {
    const take = (answer: Answer): void => {
      this.answer = { value: this.match(answer), terminal: answer.terminal === true, by: answer.by || undefined };
      this.open = [];
    };
    setHandler(defineUpdate<void, [Answer]>("answer"), take, {
      validator: (answer: Answer) => void this.match(answer),
      description: 'Answers the open question: {"value": "…"}.',
    });
  }

  ask(question: Omit<Question, "id">): Promise<Answer>;
  /** Gives undefined if `seconds` pass with no answer. */
  ask(question: Omit<Question, "id">, seconds: number | undefined): Promise<Answer | undefined>;
  async ask(question: Omit<Question, "id">, seconds?: number): Promise<Answer | undefined> {
    this.answer = undefined;
    const asked = { id: `${workflowInfo().workflowId}#${++this.state.asked}`, ...question };
    this.open = [asked];
    this.publish();
    void postQuestion(this.lineage, asked);
    const answered = (): boolean => this.answer !== undefined;
    const since = Date.now();
    try {
      if (seconds === undefined) await condition(answered);
      else await condition(answered, Math.min(seconds * 1000, YEAR_MS), { summary: TIMERS.answer });
      return this.answer;
    } finally {
      countWait("person", since);
      this.open = [];
      this.publish();
    }
  }

  private match(answer: unknown): string {
    const subAgent = this.below[0]?.id.replace(/#\d+$/, "");
    if (subAgent)
      throw fail("ValidationError", `A sub-agent is asking. Send the answer to the workflow "${subAgent}".`);
    const match = matchAnswer(this.open, answer);
    if ("refusal" in match) throw fail("ValidationError", match.refusal);
    return match.value;
  }

  private publish(): void {
    const shown = this.open.map(abridged);
    setMemos({ curfewQuestions: shown, curfewCounters: this.counters?.(), curfewAnsweredBy: this.answer?.by });
    index(this.lineage, { CurfewAwaiting: shown.length > 0 });
    this.onChange();
  }
}
