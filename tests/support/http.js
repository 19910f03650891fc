// HTTP with full control of the headers, which `fetch` does not give, and certificates for TLS.

import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { tempDir } from "./paths.js";
import { run } from "./process.js";

/**
 * One request on a connection of its own: { status, headers, bytes, text, json }. Options: `token`,
 * `body`, and those of node:https.
 */
export async function httpRequest(url, { token, body, headers, ...options } = {}) {
  const request = (url.startsWith("https") ? https : http).request(url, {
    agent: false,
    headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers },
    ...options,
  });
  const [response] = await once(request.end(body), "response");
  const bytes = Buffer.concat(await response.toArray());
  return {
    status: response.statusCode,
    headers: response.headers,
    bytes,
    get text() {
      return bytes.toString();
    },
    get json() {
      return JSON.parse(bytes);
    },
  };
}

/** Opens a sign-in link. Adds `cookie`, `key`, and both as the page sends them: `credentials`. */
export async function followLink(link, headers = undefined) {
  const response = await httpRequest(link, { headers });
  const cookie = response.headers["set-cookie"]?.[0].split(";")[0];
  const key = new URL(response.headers.location ?? "", link).searchParams.get("key") ?? "";
  return Object.assign(response, { cookie, key, credentials: { cookie, "x-fleetprof-key": key } });
}

/** The paths of a new self-signed certificate for 127.0.0.1 and of its key. */
export async function selfSigned() {
  const folder = tempDir();
  const [cert, key] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test";
  const names = ["-addext", "subjectAltName=IP:127.0.0.1"];
  await run("openssl", [...words.split(" "), ...names, "-out", cert, "-keyout", key]);
  return { cert, key };
}
