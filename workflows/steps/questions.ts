import { workflowInfo } from "@temporalio/workflow";
import { choiceFor } from "../../src/core/questions.js";
import type { Question, QuestionPlan, QuestionsStep, Template } from "../../src/core/stored/index.js";
import { clip } from "../../src/core/text.js";
import { type Dict, dumpJson, fromPlain, isDict, pyStr, type Value, valueAt } from "../../src/template/index.js";
import type { Asker } from "../common/asker.js";
import { fail } from "../common/failures.js";
import { fingerprint, optionalText, text } from "../common/templates.js";
import type { FileRun } from "../run/run.js";
import type { StepOutcome, Visit } from "../run/visit.js";

type RenderedQuestion = Omit<QuestionPlan, "text" | "hint" | "choices"> & {
  text: string;
  hint?: string;
  choices: string[];
};
type QuestionAnswer = { answer: string | null; source: "choice" | "free_text" | "default" | "skipped" };
type AnswerSheet = { replies: QuestionAnswer[]; outcome: "completed" | "skipped_remaining" | "aborted" };
type Form = Omit<Question, "id">;
/** A step, with its texts rendered. */
type Questionnaire = QuestionsStep & { questions: RenderedQuestion[]; intro?: string };
type Ask = (form: Form) => Promise<{ value: string; terminal: boolean }>;

const [BACK, SKIP, SKIP_ALL, ABORT, FINISH] = [":back", ":skip", ":skip-all", ":abort", ":finish"];
/** A person answers them one by one, within one run's history. */
const MAX_QUESTIONS = 1000;
const MAX_CHARACTERS = 4 * 2 ** 20;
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

async function questionsOf(step: QuestionsStep, run: FileRun): Promise<RenderedQuestion[]> {
  const { name, from } = step;
  const entries = "list" in from ? from.list : run.context.list(from.source, `"${name}"`);
  if (entries.length > MAX_QUESTIONS) throw fail("ValidationError", `"${name}" has over ${MAX_QUESTIONS} questions.`);
  const plans = "list" in from ? from.list : (entries as Value[]).map((each, at) => planOf(each, at, name));
  const render = rendererFor(step, run);
  const questions = new Map<string, RenderedQuestion>();
  let size = 0;
  for (const plan of plans) {
    const id = clip(plan.id, 80);
    if (questions.has(plan.id)) throw fail("ValidationError", `Two questions of "${name}" have the id "${id}".`);
    const rendered = async (template: Template): Promise<string> => {
      const words = await render(template, `the question "${id}" of "${name}"`);
      size += words.length + 10;
      if (size <= MAX_CHARACTERS) return words;
      throw fail(
        "ValidationError",
        `The questions of "${name}" add up to over ${MAX_CHARACTERS / 2 ** 20} MiB of text.`,
      );
    };
    const choices: string[] = [];
    for (const choice of plan.choices) choices.push(await rendered(choice));
    const hint = plan.hint === undefined ? undefined : await rendered(plan.hint);
    questions.set(plan.id, { ...plan, text: await rendered(plan.text), hint, choices });
  }
  return [...questions.values()];
}

/**
 * Only what the file's author wrote is a template: its own list, or an input's default. From anywhere else a question
 * stays text, or a model could have any of the run's values printed into an answer that it reads later.
 */
function rendererFor({ from }: QuestionsStep, run: FileRun): (template: Template, place: string) => Promise<string> {
  const scope = run.context.whole();
  if ("list" in from) return (template, place) => text(template, scope, place);
  const [root, , input = ""] = from.source;
  const fallback = root === "workflow" ? run.file.inputs.find(({ name }) => name === input)?.fallback : undefined;
  if (fallback === undefined || fallback !== dumpJson(valueAt(run.context.inputs, [input]) ?? null))
    return async (template) => String(template);
  return (template, place) => text(template, scope, place).catch(() => String(template));
}

function planOf(value: Value, at: number, step: string): QuestionPlan {
  const given: Dict = isDict(value) ? value : new Map([["text", value]]);
  const words = (key: string): string | undefined => {
    const found = given.get(key) ?? null;
    return found === null ? undefined : pyStr(found);
  };
  const question = given.get("text") ?? given.get("question");
  const listed = given.get("choices");
  const choices = Array.isArray(listed) ? listed.map(pyStr) : [];
  const allowFreeText = given.get("allow_free_text") !== false;
  if (typeof question !== "string" || (!allowFreeText && choices.length === 0)) {
    const wanted = 'a text, or a mapping with a "text" and either choices or free text';
    throw fail("ValidationError", `Entry ${at} of the source of "${step}" must be ${wanted}.`);
  }
  const [id, hint] = [words("id") || `q${at + 1}`, words("hint")];
  const [required, multiline] = [given.get("required") === true, given.get("multiline") !== false];
  return { choices, allowFreeText, id, text: question, hint, default: words("default"), required, multiline };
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
  const [text, choices] = [lines.filter(Boolean).join("\n"), [...choicesOf(question), ...commands(step, question)]];
  const multiline = question.multiline && question.choices.length === 0;
  return { kind: "question", name: question.id, text, choices, free_text: question.allowFreeText, multiline };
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
