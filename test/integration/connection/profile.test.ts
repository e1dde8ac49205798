// Temporal's settings mean here what they mean to the `temporal` command.
import { writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { NativeConnection } from "@temporalio/worker";
import { expect, test, vi } from "vitest";
import { connectBy } from "../../../src/cli/connect.js";
import { connect } from "../../../src/client/connection.js";
import { configuredTarget, readProfile } from "../../../src/client/profile.js";
import { findTemporal } from "../../../src/server/program.js";
import { launch } from "../../support/command.js";
import { temporalAddress } from "../../support/temporal.js";
import { isolate, listen } from "../server/support.js";

isolate();

function configure(variables, profile = "") {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(`TEMPORAL_${name}`, value);
  writeFileSync(process.env.TEMPORAL_CONFIG_FILE, `[profile.default]\n${profile}\n`);
}

test.each([
  ["TLS", { API_KEY: "k" }, ""],
  ["TLS", { API_KEY: "k", TLS: "True" }, ""],
  ["TLS", { API_KEY: "k", TLS: "no" }, ""],
  ["TLS", { API_KEY: "k", TLS: "" }, ""],
  ["TLS", { TLS: "TRUE" }, "tls.disabled = true"],
  ["TLS", {}, 'api_key = "k"'],
  ["TLS", {}, "[profile.default.tls]"],
  ["TLS", { TLS_SERVER_NAME: "localhost" }, ""],
  ["TLS", { TLS_DISABLE_HOST_VERIFICATION: "False" }, ""],
  ["plain", { API_KEY: "k", TLS: "FALSE" }, ""],
  ["plain", { API_KEY: "k", TLS: "0" }, ""],
  ["plain", { API_KEY: "k", TLS: "yes" }, "tls.disabled = true"],
  ["plain", { TLS: "yes", TLS_UNKNOWN: "1" }, ""],
])("the client, the worker and `temporal` speak %s under %j and %j", async (expected, variables, profile) => {
  const greetings = new Set();
  const server = createServer((socket) =>
    socket
      .on("error", () => {})
      .once("data", (bytes) => {
        greetings.add(bytes[0] === 0x16 ? "TLS" : "plain");
        socket.destroy();
      }),
  );
  configure({ ...variables, ADDRESS: `127.0.0.1:${await listen(server)}` }, profile);
  const program = await findTemporal();
  const list = ["workflow", "list", "--client-connect-timeout", "5s"];
  for (const dial of [
    connect,
    async () => NativeConnection.connect(await configuredTarget({})),
    () => launch(program, list, { cwd: ".", env: process.env }).done,
  ]) {
    greetings.clear();
    void dial().catch(() => {});
    await vi.waitFor(() => expect(greetings.size).toBe(1), 20_000);
    expect([...greetings]).toEqual([expected]);
  }
});

test("the `temporal` command's older names count, and a blank variable takes a header away", async () => {
  const variables = { TLS_CERT_DATA: "c", TLS_KEY_DATA: "k", TLS_CA_DATA: "a", GRPC_META_X_GONE: "" };
  configure(variables, 'grpc_meta = { X-Gone = "1", My_Header = "2" }');
  const { tls, metadata } = await readProfile();
  expect([tls.clientCertPair.crt, tls.clientCertPair.key, tls.serverRootCACertificate].join()).toBe("c,k,a");
  expect(metadata).toEqual({ "my-header": "2" });
});

test.each([
  [{ API_KEY: "k" }, 'tls.disabled = "false"', /tls.disabled must be true or false/],
  [{ TLS_CLIENT_CERT_DATA: "c" }, "", /certificate together with its key/],
])("%j with %j is refused", async (variables, profile, message) => {
  configure(variables, profile);
  await expect(readProfile()).rejects.toThrow(message);
});

test("the command takes a codec server from the profile", async () => {
  const seen = [];
  const codec = createHttpServer((request, response) => {
    seen.push([request.url, request.headers.authorization]);
    request.pipe(response);
  });
  configure({}, `codec = { endpoint = "http://127.0.0.1:${await listen(codec)}", auth = "Bearer made-up" }`);
  const link = await connectBy({ address: temporalAddress() }, () => {});
  await link.dataConverter.payloadCodecs[0].encode([{ data: Buffer.from("x") }]).finally(link.close);
  expect(seen).toEqual([["/encode", "Bearer made-up"]]);
});
