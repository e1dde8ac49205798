import { workflowInfo } from "@temporalio/workflow";
import { choiceFor } from "../../src/core/questions.js";
import type { Question, QuestionsStep } from "../../src/core/stored/index.js";
import { fromPlain, type Value } from "../../src/template/index.js";
import type { Asker } from "../common/asker.js";
import { fail } from "../common/failures.js";
import { fingerprint, optionalText } from "../common/templates.js";
import type { FileRun } from "../run/run.js";
import type { StepOutcome, Visit } from "../run/visit.js";
import { questionsOf, type RenderedQuestion } from "./question-list.js";

type QuestionAnswer = { answer: string | null; source: "choice" | "free_text" | "default" | "skipped" };
type AnswerSheet = { replies: QuestionAnswer[]; outcome: "completed" | "skipped_remaining" | "aborted" };
type Form = Omit<Question, "id">;
/** A step, with its texts rendered. */
type Questionnaire = QuestionsStep & { questions: RenderedQuestion[]; intro?: string };
type Ask = (form: Form) => Promise<{ value: string; terminal: boolean }>;

const [BACK, SKIP, SKIP_ALL, ABORT, FINISH] = [":back", ":skip", ":skip-all", ":abort", ":finish"];
/** A run cannot continue as new within a step, and the server allows it 2,000 updates and 50 MiB. */
const [MAX_ANSWERS, MAX_HISTORY_BYTES] = [1500, 40 * 2 ** 20];
const SKIPPED: QuestionAnswer = { answer: null, source: "skipped" };

const skipped = (question: RenderedQuestion): QuestionAnswer =>
  question.default === undefined ? SKIPPED : { answer: question.default, source: "default" };

export async function runQuestions(visit: Visit, step: QuestionsStep, run: FileRun): Promise<StepOutcome> {
  const intro = await optionalText(step.prompt, run.context.whole(), `the prompt of "${step.name}"`);
  const questions = await questionsOf(step, run);
  const hash = fingerprint(step.digest, intro, JSON.stringify(questions));
  const ask = asker(visit, run.asker, hash);
  const fill = async (): Promise<AnswerSheet> =>
    visit.setting.skipGates && questions.length > 0
      ? { replies: questions.map(skipped), outcome: "skipped_remaining" }
      : interview({ ...step, questions, intro }, ask);
  const sheet = await visit.remember(hash, fill);
  return { output: outputOf(questions, sheet), to: sheet.outcome === "aborted" ? step.abortRoute : undefined };
}

/** Each answer is saved as it comes, so a resumed run goes on from the question that was open. */
function asker(visit: Visit, asker: Asker, hash: string): Ask {
  let [turn, asked] = [0, 0];
  const ask: Ask = async (form) => {
    if (++asked > MAX_ANSWERS || workflowInfo().historySize > MAX_HISTORY_BYTES)
      throw fail("ExecutionError", `"${visit.node}" has taken all the answers that a history holds. Resume the run.`);
    const { value, terminal = false } = await asker.ask(form);
    return { value, terminal };
  };
  return (form) => visit.remember(hash, () => ask(form), `answer-${++turn}`);
}

async function interview(step: Questionnaire, ask: Ask): Promise<AnswerSheet> {
  const { questions } = step;
  const replies: QuestionAnswer[] = [];
  let atTerminal = false;
  for (;;) {
    const question = questions[replies.length];
    // Someone who answers from another process would not know to look for a review.
    if (!question && !(step.allowBack && atTerminal)) return { replies, outcome: "completed" };
    const { value, terminal } = await ask(question ? form(step, question) : review(step, replies));
    atTerminal = terminal;
    const offered = question ? commands(step, question).map((command) => command.value) : [BACK, ABORT];
    if (!offered.includes(value)) {
      if (!question) return { replies, outcome: "completed" };
      const reply = replyTo(question, value, offered.includes(SKIP));
      if (reply) replies.push(reply);
    } else if (value === BACK) replies.pop();
    else if (value === ABORT) return { replies, outcome: "aborted" };
    else if (value === SKIP && question) replies.push(skipped(question));
    else
      return { replies: [...replies, ...questions.slice(replies.length).map(skipped)], outcome: "skipped_remaining" };
  }
}

/** Undefined if the question must be asked again. */
function replyTo(question: RenderedQuestion, value: string, maySkip: boolean): QuestionAnswer | undefined {
  if (value.trim() === "") return maySkip || question.default !== undefined ? skipped(question) : undefined;
  const choice = choiceFor({ choices: choicesOf(question), free_text: false }, value);
  return choice === undefined ? { answer: value, source: "free_text" } : { answer: choice, source: "choice" };
}

const choicesOf = ({ choices }: RenderedQuestion) => choices.map((value) => ({ value, label: value }));

function commands({ questions, ...step }: Questionnaire, question: RenderedQuestion): Form["choices"] {
  const at = questions.indexOf(question);
  const maySkip = (each: RenderedQuestion): boolean => !each.required || each.default !== undefined;
  return [
    step.allowBack && at > 0 && { value: BACK, label: "Go back" },
    step.allowSkip && maySkip(question) && { value: SKIP, label: "Skip this question" },
    step.allowSkipAll && questions.slice(at).every(maySkip) && { value: SKIP_ALL, label: "Skip all that are left" },
    step.abortRoute !== undefined && { value: ABORT, label: "Abort" },
  ].filter((command) => command !== false);
}

function form(step: Questionnaire, question: RenderedQuestion): Form {
  const { questions, intro } = step;
  const at = questions.indexOf(question);
  const lines = [
    at === 0 && intro,
    `Question ${at + 1} of ${questions.length}: ${question.text}`,
    question.hint,
    question.default !== undefined && `Default: ${question.default}`,
  ];
  return {
    kind: "question",
    name: question.id,
    text: lines.filter(Boolean).join("\n"),
    choices: [...choicesOf(question), ...commands(step, question)],
    free_text: question.allowFreeText,
    multiline: question.multiline && question.choices.length === 0,
  };
}

function review({ name, abortRoute, questions }: Questionnaire, replies: QuestionAnswer[]): Form {
  const lines = questions.map(({ text }, at) => `${text}\n  ${replies[at]?.answer ?? "(skipped)"}`);
  const choices = [
    { value: FINISH, label: "Finish" },
    { value: BACK, label: "Go back" },
    ...(abortRoute === undefined ? [] : [{ value: ABORT, label: "Abort" }]),
  ];
  return { kind: "question", name, text: ["Your answers:", ...lines].join("\n"), choices, free_text: false };
}

function outputOf(questions: RenderedQuestion[], { replies, outcome }: AnswerSheet): Value {
  // After an abort, the questions that were not reached are left out.
  const items = questions.slice(0, replies.length).map(({ id, text }, at) => {
    const { answer, source } = replies[at] ?? SKIPPED;
    return { id, question: text, answer, source, skipped: answer === null };
  });
  const answered = items.filter((item) => !item.skipped);
  const transcript = answered.map((item) => `Q${items.indexOf(item) + 1}. ${item.question}\nA: ${item.answer}`);
  return new Map<string, Value>([
    ["answers", new Map(answered.map(({ id, answer }) => [id, answer]))],
    ["items", fromPlain(items)],
    ["transcript", transcript.join("\n\n")],
    ["answered_count", answered.length],
    ["skipped_count", items.length - answered.length],
    ["answered_any", answered.length > 0],
    ["outcome", outcome],
  ]);
}
