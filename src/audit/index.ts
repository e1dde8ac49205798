// Finds the transcripts in a file, and replays each.

import { isObject } from "../core/json.js";
import type { Limits } from "../core/limits/settings.js";
import { logStepsOf, type Step, stepsOf } from "./formats.js";
import { type AuditReport, Replay } from "./replay.js";
import { type Piece, split } from "./split.js";
import { decode } from "./text.js";

export type { AuditReport, AuditStop } from "./replay.js";

export type Audited = { kind: "report"; report: AuditReport } | { kind: "problem"; line: number; problem: string };

type Fields = Record<string, unknown>;

const FORMATS = "OpenAI chat messages, Anthropic messages, Claude Code logs and curfew's own transcripts";

/** Audits the transcripts in `bytes` as they arrive. One that has no id is called after `name`. */
export async function* auditBytes(
  bytes: AsyncIterable<Uint8Array>,
  name: string,
  limits: Limits,
): AsyncGenerator<Audited> {
  const file = new TranscriptFile(name, limits);
  for await (const piece of split(decode(bytes))) yield* file.add(piece);
  yield* file.finish();
}

class TranscriptFile {
  /** Conversations that come a message at a time, by id. A log holds its sub-agents' among its own. */
  private readonly loose = new Map<string, Replay>();
  /** The sub-agent that each line of a log belongs to, where only the chain of parents tells. */
  private readonly sidechains = new Map<unknown, string>();
  /** How often each made-up id has been given out. */
  private readonly madeUp = new Map<string, number>();
  private arrayLine: number | undefined;

  constructor(
    private readonly name: string,
    private readonly limits: Limits,
  ) {}

  *add(piece: Piece): Generator<Audited> {
    switch (piece.kind) {
      case "value":
        yield* this.read(piece.value, piece.line);
        return;
      case "broken":
        yield { kind: "problem", line: piece.line, problem: piece.problem };
        if (piece.endsArray) this.forget();
        return;
      case "open":
      case "close":
        yield* this.finish();
        this.arrayLine = piece.kind === "open" ? piece.line : undefined;
    }
  }

  *finish(): Generator<Audited> {
    for (const [id, replay] of this.loose) {
      yield { kind: "report", report: replay.finish(id || this.idAt(this.arrayLine)) };
    }
    this.forget();
  }

  private forget(): void {
    this.loose.clear();
    this.arrayLine = undefined;
  }

  private *read(value: unknown, line: number): Generator<Audited> {
    const fields = isObject(value) ? value : { messages: value };
    if (Array.isArray(fields.messages)) {
      yield* this.whole(fields, fields.messages, line);
      return;
    }
    const steps = stepsIn(fields);
    if (steps === undefined) yield { kind: "problem", line, problem: `not a transcript or a message: ${why(fields)}` };
    else if (steps.length > 0) this.addLoose(this.conversationOf(fields), steps);
    else if (fields.isSidechain === true) this.conversationOf(fields);
  }

  private *whole(transcript: Fields, messages: unknown[], line: number): Generator<Audited> {
    const replay = new Replay(this.limits);
    for (const [index, message] of messages.entries()) {
      const steps = isObject(message) ? stepsIn(message) : undefined;
      if (steps === undefined) {
        yield { kind: "problem", line, problem: `message ${index + 1} of this transcript is not one: ${why(message)}` };
        return;
      }
      for (const step of steps) replay.add(step);
    }
    const { id } = transcript;
    const given = typeof id === "string" || typeof id === "number";
    yield { kind: "report", report: replay.finish(given ? String(id) : this.idAt(line)) };
  }

  private addLoose(id: string, steps: Step[]): void {
    const replay = this.loose.get(id) ?? new Replay(this.limits);
    this.loose.set(id, replay);
    for (const step of steps) replay.add(step);
  }

  /** Empty where the messages name no session. */
  private conversationOf(line: Fields): string {
    const session = [line.sessionId, line.session_id].find((each) => typeof each === "string") ?? "";
    const agent = line.isSidechain === true ? this.sidechainOf(line) : line.parent_tool_use_id;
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
    const times = (this.madeUp.get(id) ?? 0) + 1;
    // Ids can clash only within a line.
    this.madeUp.clear();
    this.madeUp.set(id, times);
    return times === 1 ? id : `${id}#${times}`;
  }
}

/** Marks of a log's line. Its kinds change from release to release, so they are not listed. */
const LOG_FIELDS = ["sessionId", "session_id", "uuid", "leafUuid", "messageId"];

function stepsIn(fields: Fields): Step[] | undefined {
  if ("role" in fields) return stepsOf(fields);
  const logged = isObject(fields.message) || fields.type === "summary" || LOG_FIELDS.some((key) => key in fields);
  return typeof fields.type === "string" && logged ? logStepsOf(fields) : undefined;
}

function why(value: unknown): string {
  if (!isObject(value)) return "it is not an object.";
  if ("messages" in value) return 'its "messages" is not a list.';
  const fault = "role" in value ? `its role is ${JSON.stringify(value.role).slice(0, 40)}` : 'it has no "role"';
  return `${fault}. audit reads ${FORMATS}.`;
}
