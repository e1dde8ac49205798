import { checkId, newId } from "../client/request.js";
import { labelsOf, type Recorded, recorded, startSession } from "../client/start.js";
import { CurfewError, orFail } from "../core/errors.js";
import type { Transcript } from "../core/events.js";
import { failure } from "../core/failure.js";
import { defined, isObject, type Json, type JsonObject } from "../core/json.js";
import { layerLimits } from "../core/limits/settings.js";
import { checkSessionInput } from "../core/session/input.js";
import type { SessionInput, SessionResult, StoredSessionInput } from "../core/stored/index.js";
import { transcriptsOf } from "../readers/transcripts.js";
import { checkOptions } from "../settings/options.js";
import { inBase64 } from "../tools/define.js";
import { type InputSchema, jsonSchemaOf, parseArguments } from "../tools/input.js";
import { asJson, BaseHandle, outcomeOf, refusalOf, type SharedConnection } from "./handle.js";
import { LABEL_OPTIONS } from "./options.js";
import type { FollowUp, SessionHandle, SessionOutcome } from "./types.js";

export const isSchema = (output: unknown): output is InputSchema =>
  isObject(output) && isObject(output["~standard"]) && typeof output["~standard"].validate === "function";

/** The model was held to the JSON Schema, which cannot state a refinement or a transform. */
export async function parsedBy(schema: InputSchema | undefined, output: JsonObject) {
  const parsed = schema ? await parseArguments(schema, output) : { args: output };
  return "args" in parsed
    ? parsed
    : { problem: parsed.problem.replace(/.*/, "The answer does not fit the output schema.") };
}

/** The public interface says what the output's type is. Here it is whatever `schema` gives. */
export class LibrarySession extends BaseHandle<SessionOutcome<never>> implements SessionHandle<never> {
  readonly #schema: InputSchema | undefined;

  constructor(connection: SharedConnection, id: string, output?: unknown, refusal?: string) {
    super(connection, id, refusal);
    this.#schema = isSchema(output) ? output : undefined;
  }

  transcript(): Promise<Transcript> {
    return this.call(async (client) => {
      await this.find(client);
      const all = await transcriptsOf(client, this.id);
      return all.find(({ id }) => id === this.id) ?? { id: this.id, messages: [] };
    });
  }

  followUp(next: string | FollowUp): Promise<LibrarySession> {
    const options = typeof next === "string" ? { prompt: next } : next;
    return this.goOn(() => options);
  }

  async resume({ message, ...options }: Parameters<SessionHandle["resume"]>[0] = {}): Promise<LibrarySession> {
    const { state } = await this.status();
    if (state === "completed" || state === "running" || state === "waiting") return this;
    // The prompt is used only if the session ended before its first call.
    return this.goOn(
      (earlier) => ({ ...options, prompt: earlier?.prompt || "Go on.", attachments: earlier?.attachments }),
      defined({ resume: true, advice: message }),
    );
  }

  private async goOn(optionsFor: (earlier?: StoredSessionInput) => FollowUp, resume?: object): Promise<LibrarySession> {
    const { open, input: read } = await this.call((client) => this.find(client));
    const input = (await this.call(() => read<StoredSessionInput>())) ?? undefined;
    const options = { ...(await this.call((client) => labelsOf(client, this.id))), ...optionsFor(input) };
    const complete = (own: SessionInput): StoredSessionInput => {
      if (open) throw new CurfewError(`"${this.id}" is still open. Wait for its result, or add to it with steer.`);
      const next = { ...carried(input, own), continue_from: this.id };
      return resume ? { ...next, system: input?.system, curfew: { ...next.curfew, ...resume } } : next;
    };
    return beginSession(this.connection, options, complete, options?.output === undefined ? this.#schema : undefined);
  }

  protected override streams(): Promise<boolean> {
    return this.call(
      async (client) => (await (await recorded(client, this.id))?.input<SessionInput>())?.stream === true,
    );
  }

  protected expect({ id, type }: Recorded): void {
    if (type !== "agentSession") throw new CurfewError(`"${id}" is a ${type} workflow, not a session.`);
  }

  protected async completed(result: Json): Promise<SessionOutcome<never>> {
    const { output, usage, counters } = result as unknown as SessionResult<JsonObject>;
    const parsed = await parsedBy(this.#schema, output);
    if ("args" in parsed) return { status: "completed", output: parsed.args as never, usage, counters };
    return outcomeOf(
      failure("ValidationError", parsed.problem, { usage, counters, last_text: JSON.stringify(output) }),
    );
  }
}

/** Starts a session or, for bad input, gives a handle that says so. `complete` adds to the checked input. */
export async function beginSession(
  connection: SharedConnection,
  options: FollowUp,
  complete: (input: SessionInput) => StoredSessionInput = (input) => input,
  schema?: InputSchema,
): Promise<LibrarySession> {
  const id = options?.id ?? newId("session");
  let input: StoredSessionInput = { prompt: "" };
  const refusal = refusalOf(() => {
    if (typeof id !== "string") throw new CurfewError("An id must be a text.");
    checkId(id);
    input = checkSessionInput(complete(inputOf(options)));
    if (connection.defaults) input.limits = layerLimits(connection.defaults, input.limits);
  });
  connection.ended.throwIfAborted();
  if (!refusal) await connection.call((client) => startSession(client, input, connection.taskQueue, id, options));
  return new LibrarySession(connection, String(id), schema ?? options?.output, refusal);
}

export function inputOf(options: FollowUp): SessionInput {
  if (!isObject(options)) throw new CurfewError('The input must be an object, such as { prompt: "Say hello." }.');
  // The workflow takes this key from a run. An application may be passing on what its own users sent.
  if ("curfew" in options) throw new CurfewError('The input has an unknown key, "curfew".');
  const { id: _, output, memo, typedSearchAttributes, ...rest } = options;
  checkOptions("startSession", LABEL_OPTIONS, { memo, typedSearchAttributes });
  const input = {
    ...rest,
    output: isSchema(output) ? describe(output) : output,
  } as SessionInput;
  if (Array.isArray(rest.tools)) input.tools = rest.tools.map((tool) => (isObject(tool) ? tool.name : tool));
  if (Array.isArray(input.attachments)) input.attachments = input.attachments.map(inBase64);
  // Checked first, since JSON would turn a limit of NaN into null, which means none.
  return asJson(checkSessionInput(input), "The input");
}

const describe = (schema: InputSchema): JsonObject =>
  orFail('The input\'s "output" cannot be described to a model', () => jsonSchemaOf(schema));

/** A follow-up's input over the earlier session's. The system prompt comes with the conversation. */
function carried(earlier: StoredSessionInput | undefined, own: SessionInput): StoredSessionInput {
  const { model, fallback_models, tools, context, output, check, stream, limits, curfew } = earlier ?? {};
  const kept = { model, fallback_models, tools, context, output, check, stream };
  const input = { ...kept, ...own, limits: layerLimits(limits, own.limits) };
  if (!curfew?.file) return input;
  // A step of a workflow file keeps that file's providers and tools.
  const { file, agent, folder, branch, effort, retry } = curfew;
  const provider = own.model ? undefined : curfew.provider;
  return {
    ...input,
    curfew: { file, agent, folder, branch, effort, retry, provider, allTools: !own.tools && curfew.allTools },
  };
}
