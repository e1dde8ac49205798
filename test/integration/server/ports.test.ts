import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { expect, test } from "vitest";
import { freePort } from "../../../src/server/ports.js";
import { startServerProcess } from "../../../src/server/process.js";
import { findTemporal } from "../../../src/server/program.js";
import { listen } from "./support.js";

// Linux draws from some 7,000 ports at random, so with nothing to keep them apart these would share about 20.
test("a port that is chosen for a server goes to nobody else while that server starts", async () => {
  const chosen = new Set<number>();
  for (let count = 0; count < 200; count++) chosen.add(await freePort());
  const drawn: number[] = [];
  for (let count = 0; count < 700; count++) {
    const other = createServer().listen(0, "127.0.0.1");
    await once(other, "listening");
    drawn.push((other.address() as AddressInfo).port);
    await once(other.close(), "close");
  }
  expect(drawn.filter((port) => chosen.has(port))).toEqual([]);
  expect(chosen.size).toBe(200);
  const [port] = chosen;
  expect(await listen(createServer(), port)).toBe(port);
});

test("a server whose port has been taken is started again on another", async () => {
  const ports = [await listen(createServer()), await freePort()];
  const [, second] = ports;
  const server = await startServerProcess(await findTemporal(), async () => ({
    port: ports.shift() as number,
  }));
  await server.stop(0);
  expect(server.port).toBe(second);
});
