// What the parts of the compiler share: about the whole load, about one file, and about one step.
import type { Secret } from "../../core/secrets.js";
import type { Path, Step, WorkflowStep } from "../../core/stored/index.js";
import type { AgentLaunch, AgentName, HeldSteps, Origin, ProviderName } from "../../settings/served.js";
import type { CompileOptions } from "../options.js";
import type { TreeReader } from "../read/reader.js";
import type { FilePlace, SourceFile } from "../read/source.js";
import type { Cursor } from "../read/tree.js";
import type { Diagnostics } from "../report.js";
import type { WorkflowData, WrittenProvider } from "../schema/settings.js";

export interface Load {
  options: CompileOptions;
  /** The file is only being checked: nothing will run here. */
  checking: boolean;
  /** `options.provider`, checked. */
  override?: ProviderName | AgentName;
  report: Diagnostics;
  reader: TreeReader;
  /** Every workflow file met so far, in the order of `Plan.files`. */
  files: LoadedFile[];
  /** The root file's settings, which hold for its sub-workflows too. */
  root?: ModelSource;
  /** Each provider that the files have a model step on, and where one of them is named. */
  providers: Map<WrittenProvider, FilePlace>;
  /** The coding agents that steps name for themselves. */
  agents: Map<string, AgentLaunch>;
  held: HeldSteps;
  secrets: Secret[];
  /** Texts that stored digests and hashes leave out. */
  unhashed: Set<string>;
}

/** A file whose `runtime` says which models to call: the root, or a sub-workflow that names another provider. */
export interface ModelSource {
  settings: WorkflowData;
  at: Cursor;
  /** Follows a provider's name in the plan, as in `openai@child.yaml`. The root's is empty. */
  suffix: string;
}

/** A file's `workflow.runtime`. */
export const runtimeAt = ({ at }: { at: Cursor }): Cursor => at.get("workflow", "runtime");

export interface LoadedFile {
  source: SourceFile;
  /** The models of the file that calls this one. A file is compiled once for each such source. */
  inherited?: ModelSource;
  /** The paths, as written, that lead to it from the root file: an identity that survives a move. */
  trail: string[];
  /** Every run reaches this file. */
  certain: boolean;
}

export interface FileScope {
  load: Load;
  file: LoadedFile;
  at: Cursor;
  origin: Origin;
  settings: WorkflowData;
  models: ModelSource;
  /** The top-level allow-list, if it is not empty. */
  tools?: string[];
  /** The first step or group with each name, those with mistakes too. */
  names: Map<string, Cursor>;
  /** The nodes with a route that could not be understood. */
  misrouted: Set<string>;
  uses: Use[];
  calls: { step: WorkflowStep; node: string; at: Cursor }[];
}

/** When a template is rendered, and so what it can see. */
export interface UsePlace {
  /** The top-level step or group that the template belongs to. Absent for the file's `output`. */
  node?: string;
  /** The step whose context mode narrows what it sees. */
  narrowedBy?: { input: Step["input"]; seesAllInputs: boolean };
  /** Names that exist only here, such as an item's. */
  locals?: string[];
  /** The template is rendered after the node has stored its output. */
  after?: boolean;
  /** The node can run without rendering the template. */
  sometimes?: boolean;
}

/** One read of the context. */
export interface Use {
  path: Path;
  guarded: boolean;
  where: UsePlace;
  /** Worked out only for a message. */
  place(): FilePlace;
  /** How many names of the path must exist, if not all. */
  needed?: number;
}

export interface TemplateScope extends FileScope {
  where: UsePlace;
  /** Gathers the sources that the templates include, as written, for a digest. */
  included?: string[];
}

export interface StepScope extends TemplateScope {
  /** The step's mapping. */
  step: Cursor;
}

/** The part of a step that is its type's own. */
export type Body<Kind extends Step> = Kind extends unknown
  ? Omit<Kind, "name" | "routes" | "onError" | "digest" | "input">
  : never;
