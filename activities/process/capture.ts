/** Collects a stream's bytes. Past `limit` it keeps the start and the end, where a command says the most. */
export class Capture {
  readonly #head: Buffer[] = [];
  readonly #tail: Buffer[] = [];
  #tailBytes = 0;
  #total = 0;

  constructor(private readonly limit: number) {}

  get truncated(): boolean {
    return this.#total > this.limit;
  }

  add(chunk: Buffer): void {
    const taken = Math.max(0, Math.ceil(this.limit / 2) - this.#total);
    this.#total += chunk.length;
    if (taken > 0) this.#head.push(chunk.subarray(0, taken));
    if (taken >= chunk.length) return;
    this.#tail.push(chunk.subarray(taken));
    this.#tailBytes += chunk.length - taken;
    while (this.#tailBytes - (this.#tail[0]?.length ?? 0) > this.limit / 2) {
      this.#tailBytes -= this.#tail.shift()?.length ?? 0;
    }
  }

  text(): string {
    if (!this.truncated) return Buffer.concat([...this.#head, ...this.#tail]).toString();
    const tail = Buffer.concat(this.#tail).subarray(this.#tailBytes - Math.floor(this.limit / 2));
    return `${Buffer.concat(this.#head)}\n[${this.#total - this.limit} bytes left out]\n${tail}`;
  }
}
