// Finds the transcripts in a file, and replays each.
import { claudeCodeLine } from "../agents/claude-code/log.js";
import { type Fields, isObject, textIn } from "../core/json.js";
import type { Limits } from "../core/stored/index.js";
import { callFieldIn, type LogStep, Memory, quoted } from "../formats/steps.js";
import { FORMAT_NAMES, sessionOpenedBy, stepsIn, transcriptIn, type WholeTranscript } from "./formats.js";
import { type AuditReport, Replay } from "./replay.js";
import { type JsonPiece, Splitter } from "./split.js";
import { type Bytes, decode } from "./text.js";

const NO_MESSAGE = "no prompt, reply or tool call was found in it";

/** Audits the transcripts in `bytes` as they arrive. A transcript that has no id is called after `name`. */
export async function* auditBytes(bytes: Bytes, name: string, limits: Limits): AsyncGenerator<Audited> {
  const file = new TranscriptFile(name, limits);
  for await (const piece of new Splitter().split(decode(bytes))) yield* file.add(piece);
  yield* file.finish();
}

class TranscriptFile {
  /** Conversations that come a message at a time, by id. A log holds its sub-agents' among its own. */
  private readonly loose = new Map<string, AuditedConversation>();
  /** The sub-agent that each line of a log belongs to, where only the chain of parents tells. */
  private readonly sidechains = new Map<unknown, string>();
  /** The last id that was made up, and how often. Ids can clash only within a line. */
  private madeUp = { id: "", times: 0 };
  private arrayLine: number | undefined;
  /** The session of lines that name none, in a log whose first line does. */
  private session = "";
  /** The first line that could not be read. Any of the loose conversations may lack a message for it. */
  private lost: AuditProblem | undefined;

  constructor(
    private readonly name: string,
    private readonly limits: Limits,
  ) {}

  *add(piece: JsonPiece): Generator<Audited> {
    if (piece.kind === "value") return yield* this.read(piece.value, piece.line);
    if (piece.kind === "broken") {
      yield this.lose(piece.line, piece.problem);
      if (piece.endsArray) this.forget();
      return;
    }
    yield* this.finish();
    this.arrayLine = piece.kind === "open" ? piece.line : undefined;
  }

  *finish(): Generator<Audited> {
    if (this.loose.size > 0 && !this.lost && ![...this.loose.values()].some((each) => each.start))
      yield this.lose(this.arrayLine ?? 1, `not understood: ${NO_MESSAGE}.`);
    for (const [id, conversation] of this.loose)
      if (conversation.start) yield* conversation.finish(id || this.idAt(this.arrayLine), this.lost);
    this.forget();
  }

  private forget(): void {
    this.loose.clear();
    this.arrayLine = this.lost = undefined;
    this.session = "";
  }

  private lose(line: number, problem: string): AuditProblem {
    this.lost ??= { kind: "problem", line, problem };
    return { kind: "problem", line, problem };
  }

  private *read(value: unknown, line: number): Generator<Audited> {
    const fields = isObject(value) ? claudeCodeLine(value) : { messages: value };
    const transcript = transcriptIn(fields);
    if (transcript) return yield* this.whole(transcript, line);
    this.session = sessionOpenedBy(fields) || this.session;
    const id = this.conversationOf(fields);
    const conversation = this.loose.get(id) ?? new AuditedConversation(this.limits);
    this.loose.set(id, conversation);
    const problems = conversation.read(fields, { line });
    yield* problems ?? [this.lose(line, `not a transcript or a message: ${whyNoMessage(fields)}.`)];
  }

  private *whole({ id, messages, rest }: WholeTranscript, line: number): Generator<Audited> {
    const conversation = new AuditedConversation(this.limits);
    if (textIn(rest.trajectory_format).startsWith("mini-swe-agent")) conversation.memory.agent = "mini-swe-agent";
    for (const [index, message] of messages.entries()) {
      if (conversation.read(message, { line, message: index + 1 })) continue;
      const problem = `message ${index + 1} of this transcript is not one: ${whyNoMessage(message)}.`;
      return yield { kind: "problem", line, problem };
    }
    const field = callFieldIn(rest);
    const cause = field ? `it has ${quoted(field)} outside its messages` : NO_MESSAGE;
    if (field || (messages.length > 0 && !conversation.start)) conversation.add([{ kind: "suspect", cause }], { line });
    // One fault tends to recur in every reply, and would crowd out the other transcripts' problems.
    if (conversation.problem) yield conversation.problem;
    yield* conversation.finish(id || this.idAt(line));
  }

  /** Empty where the messages name no session. */
  private conversationOf(line: Fields): string {
    const named = [line.sessionId, line.session_id, line.sessionID].find((each) => typeof each === "string");
    const session = named ?? this.session;
    const agent = (line.isSidechain ?? "agentId" in line) ? this.sidechainOf(line) : line.parent_tool_use_id;
    return typeof agent === "string" ? `${session || this.name}/${agent}` : session;
  }

  private sidechainOf({ agentId, uuid, parentUuid }: Fields): string {
    if (typeof agentId === "string") return agentId;
    const agent = this.sidechains.get(parentUuid) ?? (typeof uuid === "string" ? uuid : "sidechain");
    if (typeof uuid === "string") this.sidechains.set(uuid, agent);
    return agent;
  }

  private idAt(line: number | undefined): string {
    const id = line === undefined ? this.name : `${this.name}:${line}`;
    const times = id === this.madeUp.id ? this.madeUp.times + 1 : 1;
    this.madeUp = { id, times };
    return times === 1 ? id : `${id}#${times}`;
  }
}

type AuditProblem = { kind: "problem"; line: number; problem: string };
export type Audited = { kind: "report"; report: AuditReport } | AuditProblem;

/** Where a message is: its line, and its number if that line starts a whole transcript. */
type MessagePlace = { line: number; message?: number };

/** Reads one conversation a message at a time, and keeps track of what it did not understand. */
class AuditedConversation {
  readonly memory = new Memory();
  private readonly replay: Replay;
  /** Where the first message is. A log may hold nothing but bookkeeping. */
  start: MessagePlace | undefined;
  problem: AuditProblem | undefined;
  private suspect: AuditProblem | undefined;

  constructor(limits: Limits) {
    this.replay = new Replay(limits);
  }

  /** Gives what was not understood, or undefined if `message` is none. */
  read(message: unknown, place: MessagePlace): AuditProblem[] | undefined {
    const steps = isObject(message) ? stepsIn(message, this.memory) : undefined;
    return steps && this.add(steps, place);
  }

  add(steps: LogStep[], place: MessagePlace): AuditProblem[] {
    const causes = new Set<string | undefined>();
    for (const step of steps) {
      this.start ??= place;
      if (!("cause" in step)) causes.add(this.replay.add(step));
      else if (step.kind === "unread") causes.add(step.cause);
      else this.suspect ??= problemAt(place, step.cause);
    }
    const problems = [...causes].flatMap((cause) => (cause === undefined ? [] : [problemAt(place, cause)]));
    this.problem ??= problems[0];
    return problems;
  }

  /** `nearby` is a problem with a line that may have been this conversation's. */
  *finish(id: string, nearby?: AuditProblem): Generator<Audited> {
    const report = this.replay.finish(id);
    const missing = this.replay.missingResults();
    const late = report.calls === 0 ? this.suspect : missing && problemAt({ line: this.start?.line ?? 1 }, missing);
    if (late && !this.problem) yield late;
    const problem = this.problem ?? (late || nearby);
    if (!problem) yield { kind: "report", report };
    // With no call read, there is nothing to tell but the problem.
    else if (report.calls > 0)
      yield { kind: "report", report: { ...report, not_understood: `line ${problem.line}: ${problem.problem}` } };
  }
}

function problemAt({ line, message }: MessagePlace, cause: string): AuditProblem {
  const what = message === undefined ? "not understood" : `message ${message} of this transcript is not understood`;
  return { kind: "problem", line, problem: `${what}: ${cause}.` };
}

function whyNoMessage(value: unknown): string {
  if (!isObject(value)) return "it is not an object";
  if ("messages" in value) return 'its "messages" is not a list';
  const key = ["role", "type"].find((each) => each in value);
  return `${key ? `its ${key} is ${quoted(value[key])}` : 'it has no "role"'}. audit reads ${FORMAT_NAMES}`;
}
