import { getOrAdd } from "../../core/cached.js";
import type { Template } from "../../core/stored/index.js";
import { spend, TemplateError } from "../bounds.js";
import { type Source, sourceOf } from "../syntax/source.js";

/** The template that is rendered, or one that it carries. */
export class Unit {
  constructor(
    readonly source: Source,
    /** Absent for the template that is rendered. */
    readonly name?: string,
  ) {}

  program() {
    return this.running(() => this.source.program());
  }

  /** Runs code of this unit. A fault in a carried one says where it is, and is then placed at the tag that led here. */
  running<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof TemplateError) || error.line !== undefined) throw error;
      if (this.name === undefined) Object.assign(error, this.source.position(error.at ?? 0));
      else if (error.at !== undefined) {
        if (!error.message.startsWith('In "'))
          error.message = `In "${this.name}", line ${this.source.position(error.at).line}: ${error.message}`;
        error.at = undefined;
      }
      throw error;
    }
  }
}

/** A template and those that it carries. */
export class Library {
  readonly root: Unit;
  private readonly texts: Map<string, string>;
  private readonly units = new Map<string, Unit>();

  constructor(template: Template) {
    this.root = new Unit(sourceOf(typeof template === "string" ? template : template.source));
    this.texts = new Map(typeof template === "string" ? [] : template.includes);
  }

  find(name: string): Unit | undefined {
    spend(4 + name.length / 16);
    const text = this.texts.get(name);
    return text === undefined ? undefined : getOrAdd(this.units, name, () => new Unit(sourceOf(text), name));
  }
}
