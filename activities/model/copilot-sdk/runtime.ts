// The Copilot SDK's runtime: one child process for a worker, started when first needed and again if it dies.
import type * as CopilotSdk from "@github/copilot-sdk";
import { succeeds } from "../../../src/system/wait.js";
import { loadOptional } from "../optional.js";

/** Answers a request that the runtime makes to a model. */
export type Gate = (request: Request) => Promise<Response>;

export function loadSdk(load = () => import("@github/copilot-sdk")) {
  const otherWay = 'or use another provider, as in "--provider openai"';
  return loadOptional("@github/copilot-sdk", load, "The copilot provider", otherWay);
}

const MODEL_PATH = /\/(completions|responses|messages)$/;
const SIDE_WORK = /background|compaction|sampling|subagent/;

/** What the runtime gets for a request that curfew did not ask for. The runtime does not retry a 400. */
export function refusal(): Response {
  return Response.json({ error: { message: "curfew did not ask for this request" } }, { status: 400 });
}

export class CopilotRuntime {
  /** By session id. A request to a model that no gate takes is not sent. */
  readonly gates = new Map<string, Gate>();
  #client: Promise<CopilotSdk.CopilotClient> | undefined;

  constructor(
    private readonly sdk: typeof CopilotSdk,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  /** A client whose runtime answers. */
  async client(): Promise<CopilotSdk.CopilotClient> {
    const known = this.#client;
    const client = await known?.catch(() => undefined);
    if (client && (await succeeds(client.ping()))) return client;
    // If several callers find the runtime dead, only the first replaces it.
    if (this.#client === known || !this.#client) this.#client = this.#start();
    await client?.forceStop();
    return this.#client;
  }

  async close(): Promise<void> {
    const known = this.#client;
    this.#client = undefined;
    // No session outlives its request, so there is nothing to stop gently.
    await known?.then((client) => client.forceStop()).catch(() => {});
  }

  async #start(): Promise<CopilotSdk.CopilotClient> {
    const { gates } = this;
    class Handler extends this.sdk.CopilotRequestHandler {
      override async sendRequest(request: Request, context: CopilotSdk.CopilotRequestContext): Promise<Response> {
        if (!MODEL_PATH.test(new URL(request.url).pathname)) return super.sendRequest(request, context);
        const gate = gates.get(context.sessionId ?? "");
        return gate && !SIDE_WORK.test(context.interactionType ?? "") ? gate(request) : refusal();
      }
    }
    const client = new this.sdk.CopilotClient({
      env: this.env,
      logLevel: "none",
      requestHandler: new Handler(),
      useLoggedInUser: !this.env.COPILOT_PROVIDER_BASE_URL,
    });
    await client.start();
    return client;
  }
}
