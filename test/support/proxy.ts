import { createServer, request } from "node:http";
import { connect } from "node:net";
import { listen } from "./providers.js";

/** An HTTP proxy that sends whatever it is asked for to `target`, a port on loopback, and records where it was meant for. */
export async function startProxy(target: string) {
  const port = Number(new URL(target).port);
  const asked: { host: string; authorization?: string }[] = [];
  const server = createServer((incoming, response) => {
    const { host, pathname, search } = new URL(incoming.url ?? "");
    const { method, headers } = incoming;
    asked.push({ host, authorization: headers["proxy-authorization"] });
    const onward = request({ host: "127.0.0.1", port, path: pathname + search, method, headers, agent: false });
    incoming.pipe(onward).on("response", (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)));
  });
  server.on("connect", ({ url, headers }, socket) => {
    asked.push({ host: url, authorization: headers["proxy-authorization"] });
    const onward = connect(port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const each of [socket, onward]) each.on("error", () => {});
    socket.pipe(onward).pipe(socket);
  });
  return { url: await listen(server), asked };
}
