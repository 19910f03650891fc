// The INI lines that make PHP report to this collector.

import type { VNode } from "preact";
import type { StatusAnswer } from "../../lib/fleet-answers";
import { schema } from "../../lib/schema";
import { tell, tellError } from "../state/toast";

export function Setup({ status }: { status: StatusAnswer }): VNode {
  const { extension, socket_is_private } = status.setup;
  const lines = [
    ...(extension === null ? [] : [`extension="${extension}"`]),
    `profiler.collector="${status.socket ?? status.udp}"`,
    "profiler.app=my-app",
  ].join("\n");
  const copy = () =>
    navigator.clipboard.writeText(lines).then(() => tell("Copied the INI lines"), tellError);
  return (
    <div class="setup">
      <p>
        Add these lines to <code>php.ini</code> and reload PHP. Every request is then counted and
        sampled.
      </p>
      <div class="snippet">
        <pre>{lines}</pre>
        {isSecureContext && (
          <button type="button" onClick={copy}>
            Copy
          </button>
        )}
      </div>
      {socket_is_private && (
        <p>
          Other users can’t reach this socket. If PHP runs as one, as php-fpm’s{" "}
          <code>www-data</code> does, run <code>sudo install -d -o "$USER" /run/fleetprof</code> and
          start the collector again with <code>--socket /run/fleetprof/agent.sock</code>. These
          lines then change.
        </p>
      )}
      <p class="hint">
        If nothing arrives, <code>fleetprof doctor</code> says why. You can also drop a profile on
        this page: {schema.import_formats}.
      </p>
    </div>
  );
}
