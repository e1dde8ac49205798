import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { connect, createSecureServer, type IncomingHttpHeaders, type ServerHttp2Stream } from "node:http2";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { listen, scratchFolder } from "../server/support.js";

export const API_KEY = "open-sesame";

function refuse(stream: ServerHttp2Stream, status: number): void {
  const headers = { "content-type": "application/grpc", "grpc-status": status, "grpc-message": "Not for you" };
  stream.respond(headers, { endStream: true });
}

/** Stands in front of a server as a hosted service does: TLS, an API key, and no operator API. */
export async function startGateway(upstream: string): Promise<{ address: string; certificate: string }> {
  const [key, certificate] = ["key.pem", "cert.pem"].map((name) => join(scratchFolder(), name)) as [string, string];
  const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
  const leaf = ["-addext", "basicConstraints=critical,CA:FALSE"];
  const files = ["-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate];
  execFileSync("openssl", ["req", "-x509", "-days", "2", ...files, ...subject, ...leaf], { stdio: "ignore" });

  const session = connect(`http://${upstream}`);
  onTestFinished(() => session.destroy());
  const server = createSecureServer({ key: readFileSync(key), cert: readFileSync(certificate) });
  server.on("stream", (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => {
    stream.on("error", () => {});
    if (headers.authorization !== `Bearer ${API_KEY}`) return refuse(stream, 16);
    if (headers[":path"]?.includes("OperatorService")) return refuse(stream, 7);
    const call = session.request({ ...headers, ":scheme": "http" });
    let trailers = {};
    call.on("trailers", (received) => (trailers = received)).on("error", () => stream.destroy());
    call.on("response", (reply) => {
      const endStream = "grpc-status" in reply;
      stream.respond(reply, { endStream, waitForTrailers: !endStream });
      if (!endStream) call.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
    });
    stream.pipe(call);
  });
  return { address: `127.0.0.1:${await listen(server)}`, certificate };
}
