import type { Gathering } from "../../src/core/group/results.js";
import type { GroupSetting } from "../../src/core/group/schedule.js";
import type { Done, Terms } from "../../src/core/stored/index.js";
import type { Job } from "../run/children.js";
import type { EarlierWork } from "../run/journal.js";

/** Where a group's items come from. `PlanItems` is a file's. */
export interface ItemSource extends Gathering {
  /** What a resume knows the item by. */
  slot(index: number): string;
  /** The last part of the item's workflow id. */
  path(index: number): string;
  /** `own` is laid over the group's setting, for what a person has asked of this item alone. */
  job(index: number, own?: Partial<GroupSetting>): Promise<Job>;
  /** What a change of this item's limits must fit. */
  terms?(index: number): Terms;
  /** Runs once, before any item. Throws if the items cannot be run, and may give a warning. */
  check?(earlier: EarlierWork): string | undefined;
  /** The serial stage: runs for one item at a time, after that item's work, and decides how the item ends. */
  finish?(index: number, done: Done): Promise<Done>;
  /** Saves the changes of an item that was terminated, and so could not. */
  salvage?(index: number): Promise<unknown> | undefined;
}
