// An old engine's first call to a plugin has an empty path, and any status but "unavailable" tells it that the
// plugin is up. Node.js drops the connection over that path, so the engine would retry for 10 s at each plugin.
// This answers the first call with "unimplemented", in raw HTTP/2, and sends the engine to a new connection.
import http2 from "node:http2";
import type { Socket } from "node:net";

const PREFACE_BYTES = 24;
const HEAD_BYTES = 9;
const [HEADERS, SETTINGS, GOAWAY] = [1, 4, 7];
const END_STREAM_AND_HEADERS = 5;

function frame(type: number, flags: number, stream: number, payload: number[]): Buffer {
  return Buffer.from([0, 0, payload.length, type, flags, 0, 0, 0, stream, ...payload]);
}

function header(name: string, value: string): number[] {
  return [0, name.length, ...Buffer.from(name), value.length, ...Buffer.from(value)];
}

function holdsCall(bytes: Buffer): boolean {
  for (let at = PREFACE_BYTES; at + HEAD_BYTES <= bytes.length; at += HEAD_BYTES + bytes.readUIntBE(at, 3)) {
    if (bytes[at + 3] === HEADERS) return true;
  }
  return false;
}

function answer(socket: Socket): void {
  let received = Buffer.alloc(0);
  const read = (chunk: Buffer): void => {
    received = Buffer.concat([received, chunk]);
    if (!holdsCall(received)) return;
    socket.off("data", read);
    socket.write(frame(GOAWAY, 0, 0, [0, 0, 0, 1, 0, 0, 0, 0]));
    socket.write(
      frame(HEADERS, END_STREAM_AND_HEADERS, 1, [
        ...header(":status", "200"),
        ...header("content-type", "application/grpc"),
        ...header("grpc-status", "12"),
      ]),
    );
  };
  socket.on("data", read).on("error", () => undefined);
  socket.setNoDelay().write(frame(SETTINGS, 0, 0, []));
}

const { createServer } = http2;
http2.createServer = ((options: http2.ServerOptions) => {
  const server = createServer(options);
  const [serve] = server.listeners("connection") as [(socket: Socket) => void];
  server.off("connection", serve).once("connection", (socket: Socket) => {
    server.on("connection", serve);
    answer(socket);
  });
  return server;
}) as typeof createServer;
