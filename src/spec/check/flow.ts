// Which nodes may have run, and which must have, at each point of a file's routes. Sets of nodes are bit masks.
import { END, type Node } from "../../core/stored/index.js";

/** Where the file's `output` is rendered, and where a run ends without it. Neither can be a node's name. */
const RESULT = Symbol("result");
const ELSEWHERE = Symbol("elsewhere");
type Point = string | symbol;

export class Flow {
  private readonly bits = new Map<string, bigint>();
  /** What has finished when a point is reached. A point that no route reaches has no entry. */
  private readonly before = new Map<Point, { may: bigint; must: bigint }>();

  constructor(nodes: Node[], entry: string) {
    const successors = (node: Node) => [...ordinaryTargets(node), node.onError ?? []].flat();
    const next = new Map<Point, Point[]>(nodes.map((node) => [node.name, successors(node)]));
    for (const [index, { name }] of nodes.entries()) this.bits.set(name, 1n << BigInt(index));
    this.before.set(entry, { may: 0n, must: 0n });
    // A set's iterator also visits what is added, or added again, on the way.
    const pending = new Set<Point>([entry]);
    for (const point of pending) {
      pending.delete(point);
      const bit = this.bits.get(point as string) ?? 0n;
      const { may, must } = this.before.get(point) ?? { may: 0n, must: 0n };
      for (const target of (next.get(point) ?? []).map((to) => (to === END ? RESULT : to))) {
        const old = this.before.get(target);
        const now = { may: (old?.may ?? 0n) | may | bit, must: (old?.must ?? -1n) & (must | bit) };
        if (old?.may === now.may && old.must === now.must) continue;
        this.before.set(target, now);
        pending.add(target);
      }
    }
  }

  /**
   * Whether `name` has finished by the time `node` starts, or the file's output is rendered: on some path (`may`), and on
   * all (`must`). Undefined if that time never comes.
   */
  past(name: string, node: string | undefined) {
    const before = this.before.get(node ?? RESULT);
    const bit = this.bits.get(name) ?? 0n;
    return before && { may: (before.may & bit) !== 0n, must: (before.must & bit) !== 0n };
  }

  /** Whether no run can reach its end without `node`, or without rendering the file's output. */
  isCertain(node: string | undefined): boolean {
    if (node === undefined) return this.before.has(RESULT) && !this.before.has(ELSEWHERE);
    const bit = this.bits.get(node) ?? 0n;
    const ends = [RESULT, ELSEWHERE].flatMap((end) => this.before.get(end) ?? []);
    return this.before.has(node) && ends.every(({ must }) => (must & bit) !== 0n);
  }
}

function ordinaryTargets(node: Node): Point[] {
  if (node.type === "terminate") return [node.outputTemplate ? ELSEWHERE : END];
  if (node.type === "human_gate") return node.options.map(({ route }) => route);
  const always = node.routes.findIndex(({ when }) => when === undefined);
  const live = always < 0 ? node.routes : node.routes.slice(0, always + 1);
  const abort = node.type === "questions" && node.abortRoute !== undefined ? [node.abortRoute] : [];
  return [...(live.length > 0 ? live.map(({ to }) => to) : [END]), ...abort];
}
