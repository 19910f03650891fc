// The INI lines that make PHP report to this collector.

import type { VNode } from "preact";
import type { StatusAnswer } from "../../lib/fleet-answers";
import { schema } from "../../lib/schema";
import { tell, tellError } from "../state/toast";

export function Setup({ status }: { status: StatusAnswer }): VNode {
  const lines = [
    "extension=profiler",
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
      <p class="hint">
        If nothing arrives, <code>fleetprof doctor</code> says why. You can also drop a profile on
        this page: {schema.import_formats}.
      </p>
    </div>
  );
}
