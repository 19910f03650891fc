// A FastCGI client: one request on each connection.

import { connect } from "node:net";
import { basename, dirname } from "node:path";

const [BEGIN_REQUEST, END_REQUEST, PARAMS, STDIN, STDOUT, STDERR] = [1, 3, 4, 5, 6, 7];
const RESPONDER = Buffer.from([0, 1, 0, 0, 0, 0, 0, 0]);
const HEADER_BYTES = 8;
const CONTENT_BYTES = 0xffff;

function record(type, content) {
  const header = Buffer.from([1, type, 0, 1, content.length >> 8, content.length & 0xff, 0, 0]);
  return Buffer.concat([header, content]);
}

/** PHP wants each parameter whole within one record. An empty record ends the stream. */
function stream(type, pieces) {
  return [...pieces, Buffer.alloc(0)].map((piece) => record(type, piece));
}

function parameter([name, value]) {
  const texts = [Buffer.from(name), Buffer.from(String(value))];
  const lengths = Buffer.alloc(8);
  lengths.writeUInt32BE(0x80000000 + texts[0].length, 0);
  lengths.writeUInt32BE(0x80000000 + texts[1].length, 4);
  return Buffer.concat([lengths, ...texts]);
}

function encodeRequest(script, { uri = "/", method = "GET", headers = {}, body = "", params }) {
  const content = Buffer.from(body);
  const variables = {
    GATEWAY_INTERFACE: "CGI/1.1",
    SERVER_PROTOCOL: "HTTP/1.1",
    SERVER_NAME: "localhost",
    SERVER_PORT: 80,
    REMOTE_ADDR: "127.0.0.1",
    HTTP_HOST: "localhost",
    REQUEST_METHOD: method,
    REQUEST_URI: uri,
    QUERY_STRING: uri.replace(/^[^?]*\??/, ""),
    DOCUMENT_ROOT: dirname(script),
    SCRIPT_FILENAME: script,
    SCRIPT_NAME: `/${basename(script)}`,
    CONTENT_LENGTH: content.length,
  };
  for (const [name, value] of Object.entries(headers)) {
    const key = name.toUpperCase().replaceAll("-", "_");
    variables[key === "CONTENT_TYPE" ? key : `HTTP_${key}`] = value;
  }
  const pieces = [];
  for (let at = 0; at < content.length; at += CONTENT_BYTES) {
    pieces.push(content.subarray(at, at + CONTENT_BYTES));
  }
  return Buffer.concat([
    record(BEGIN_REQUEST, RESPONDER),
    ...stream(PARAMS, Object.entries({ ...variables, ...params }).map(parameter)),
    ...stream(STDIN, pieces),
  ]);
}

function decodeResponse(bytes) {
  const streams = { [STDOUT]: [], [STDERR]: [], [END_REQUEST]: [] };
  for (let at = 0; at + HEADER_BYTES <= bytes.length; ) {
    const end = at + HEADER_BYTES + bytes.readUInt16BE(at + 4);
    streams[bytes[at + 1]].push(bytes.subarray(at + HEADER_BYTES, end));
    at = end + bytes[at + 6];
  }
  if (streams[END_REQUEST].length === 0) throw new Error("PHP hung up before it had answered");
  const text = Buffer.concat(streams[STDOUT]).toString();
  const split = text.indexOf("\r\n\r\n");
  const headers = {};
  for (const [, name, value] of text.slice(0, split).matchAll(/^(.+?): *(.*)$/gm)) {
    headers[name.toLowerCase()] = value;
  }
  return {
    status: Number.parseInt(headers.status ?? "200", 10),
    headers,
    body: text.slice(split + 4),
    stderr: Buffer.concat(streams[STDERR]).toString(),
  };
}

/**
 * Runs the file `script` on the FastCGI server at the UNIX socket `socketPath`.
 * Options: uri, method, headers, body, params. Returns { status, headers, body, stderr }.
 */
export async function fastcgi(socketPath, script, options = {}) {
  const socket = connect(socketPath);
  socket.setTimeout(120_000, () => socket.destroy(new Error(`no answer from ${script}`)));
  socket.write(encodeRequest(script, options));
  return decodeResponse(Buffer.concat(await socket.toArray()));
}
