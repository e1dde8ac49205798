// What a person sees of a run while it goes on, on standard error.
import { answer } from "../../client/act.js";
import type { CurfewEvent } from "../../core/events.js";
import { answerWords } from "../../core/questions.js";
import type { Question, RunSummary } from "../../core/stored/index.js";
import type { Ending } from "../../history/events.js";
import { follow } from "../../readers/follow.js";
import { safe } from "../../system/safe.js";
import { settlesWithin } from "../../system/wait.js";
import type { Connected } from "../running/context.js";
import { commandLine } from "../running/hints.js";
import { hasTerminal } from "../running/launch.js";
import { explain } from "../terminal.js";
import { Board, type Row, type RunEvent } from "./board.js";
import { closing } from "./closing.js";
import { frame } from "./frame.js";
import { PlainLines } from "./plain.js";
import { Prompter } from "./prompter.js";
import { questionLines } from "./question.js";
import { Screen, terminalSize } from "./screen.js";
import { cell, timeOfDay } from "./words.js";

/** How long the last events may stay away, once the run has ended, before the view closes without them. */
const PATIENCE_MS = 3000;
const MOST_QUESTIONS = 50;

export class View {
  private readonly board: Board;
  private readonly screen: Screen;
  private readonly plain?: PlainLines;
  private readonly prompter?: Prompter;
  private readonly stop = new AbortController();
  private readonly following: Promise<void>;
  /** Questions that were printed with how to answer them, and are still open. */
  private readonly announced = new Set<string>();
  private readonly noticed = new Map<string, number>();
  private events = 0;

  constructor(
    private readonly here: Connected,
    { asks = true } = {},
  ) {
    const { flags, reporter } = here;
    const progress = !flags.quiet && !flags.silent && !flags.json;
    const live = progress && flags.interactive && process.stderr.isTTY && process.env.TERM !== "dumb";
    this.board = new Board(reporter.id);
    this.screen = new Screen(live ? (size) => frame(this.board, size, Date.now()) : undefined);
    if (progress && !live) this.plain = new PlainLines();
    if (asks && hasTerminal() && !flags.json) this.prompter = new Prompter(this.screen);
    reporter.write = (lines) => this.screen.write(lines);
    this.following = this.follow().catch((error) => reporter.warn(`The run goes on unseen. ${explain(error)}`));
  }

  async stopAsking(): Promise<void> {
    await this.prompter?.close();
  }

  /** With no `ending`, the run is still open. */
  async close(ending?: Ending, summary?: RunSummary): Promise<void> {
    const { flags } = this.here;
    await this.stopAsking();
    for (let seen = -1; ending && seen < this.events; ) {
      seen = this.events;
      await settlesWithin(this.following, PATIENCE_MS);
    }
    this.stop.abort();
    this.screen.close();
    if (flags.silent || flags.json) return;
    const columns = process.stderr.isTTY ? terminalSize().columns : Number.POSITIVE_INFINITY;
    const failure = ending && "failure" in ending ? ending.failure.message : undefined;
    const { usage, items: tally } = summary ?? {};
    const text = closing(this.board, { columns, now: Date.now(), usage, tally, failure });
    if (text) this.screen.write(`\n${text}`);
  }

  private async follow(): Promise<void> {
    const { link, reporter } = this.here;
    const detail = reporter.log === undefined ? "glance" : "all";
    for await (const event of follow(link.client, reporter.id, { signal: this.stop.signal, detail })) {
      this.events++;
      reporter.record(event);
      this.show(event, this.board.apply(event));
    }
  }

  private show(event: CurfewEvent, row?: Row): void {
    if (this.here.flags.json || !row) return;
    if (event.type === "notice") this.notice(event, row);
    else if (event.type === "question") this.ask(event, row);
    else if (event.type === "answered") {
      this.prompter?.remove(event.question);
      this.announced.delete(event.question);
    }
    for (const line of this.plain?.linesFor(event, row) ?? []) this.screen.write(`${timeOfDay(event.at)} ${line}`);
  }

  /** The agents of a fan-out all say the same when a fallback takes over. */
  private notice({ text, at }: RunEvent<"notice">, row: Row): void {
    const gist = text.replace(/\. .*/s, "");
    const said = row.kind === "session" && Date.parse(at) - (this.noticed.get(gist) ?? 0) < 60_000;
    if (said) return;
    this.noticed.set(gist, Date.parse(at));
    this.screen.write(safe(text));
  }

  private ask({ question, answered, id }: RunEvent<"question">, row: Row): void {
    if (answered) return;
    const label = cell(row.kind === "session" ? row.label : (question.name ?? row.label));
    if (!this.prompter) return void this.announce(question, label);
    this.prompter.add({
      question,
      label,
      answer: (value) => answer(this.here.link.client, id, { value, question: question.id, terminal: true }),
      giveUp: () => this.screen.write(this.howToAnswer(question)),
    });
  }

  private announce(question: Question, label: string): void {
    const { flags, reporter } = this.here;
    const { size } = this.announced.add(question.id);
    if (size <= MOST_QUESTIONS) {
      this.screen.write(
        [`${label} waits for an answer.`, ...questionLines(question), this.howToAnswer(question)].join("\n"),
      );
    } else if (size === MOST_QUESTIONS + 1) {
      this.screen.write(`More questions are open. See them with: ${commandLine(["status", reporter.id], flags)}`);
    }
  }

  private howToAnswer(question: Question): string {
    const { flags, reporter } = this.here;
    const line = commandLine(answerWords(reporter.id, question), flags);
    const denial = question.kind === "approval" ? "\nAny other answer denies the call, and the agent reads it." : "";
    return safe(`Answer with: ${line}${denial}`);
  }
}
