import { createServer } from "node:http";
import { afterEach, expect, test, vi } from "vitest";
import { httpFetch, proxyFor } from "../../src/system/http.js";
import { listen } from "../support/providers.js";
import { startProxy } from "../support/proxy.js";
import { ask, chatServer, modelAt, replyOf } from "./model/kit.js";

afterEach(() => vi.unstubAllEnvs());

function behind(proxy: string, exceptions = "") {
  for (const name of ["http_proxy", "https_proxy"]) vi.stubEnv(name, proxy);
  for (const name of ["no_proxy", "NO_PROXY"]) vi.stubEnv(name, exceptions);
}

test.each([
  ["https://api.example.com", "", true],
  ["https://api.example.com", "*", false],
  ["https://api.example.com", "example.com", false],
  ["https://api.example.com", "a.test, .EXAMPLE.com", false],
  ["https://api.example.com", "*.example.com", false],
  ["https://api.example.com", "ample.com", true],
  ["https://api.example.com", "example.com:443", false],
  ["https://api.example.com", "example.com:8443", true],
  ["https://10.1.2.3", "10.0.0.0/8", false],
  ["https://11.1.2.3", "10.0.0.0/8", true],
  ["https://[::1]:8080", "::1", false],
  ["http://api.example.com", "", false],
])("%s with NO_PROXY=%s goes through HTTPS_PROXY: %s", (url, NO_PROXY, proxied) => {
  const proxy = proxyFor(new URL(url), { HTTPS_PROXY: "proxy.test:3128", NO_PROXY });
  expect(proxy).toBe(proxied ? "http://proxy.test:3128" : undefined);
});

test("a model is called through the proxy, with its password, unless NO_PROXY covers it", async () => {
  const server = await chatServer(() => "Hi.");
  const proxy = await startProxy(server.url);
  const model = await modelAt("openai", "m", { baseUrl: server.url });
  behind(proxy.url.replace("//", "//me:p%40ss@"));
  await replyOf(model);
  behind(proxy.url, "127.0.0.1");
  await replyOf(model);
  expect(server.requests).toHaveLength(2);
  expect(proxy.asked).toEqual([{ host: new URL(server.url).host, authorization: `Basic ${btoa("me:p@ss")}` }]);
});

test("HTTPS goes through a tunnel", async () => {
  const plain = await listen(createServer());
  const proxy = await startProxy(plain);
  behind(proxy.url);
  await expect(httpFetch(plain.replace("http", "https"))).rejects.toThrow();
  expect(proxy.asked.map(({ host }) => host)).toEqual([new URL(plain).host]);
});

test("a proxy that cannot be used is named, and its password is not", async () => {
  const { url } = await chatServer(["Hi."]);
  behind("socks5://me:hunter2@127.0.0.1:1080");
  const message = expect.stringMatching(/^(?!.*hunter2).*HTTP_PROXY must be the address of an HTTP proxy/);
  expect(await ask(await modelAt("openai", "m", { baseUrl: url }))).toMatchObject({ fault: "fatal", message });
  await expect(httpFetch(url)).rejects.toMatchObject({ message });
});
