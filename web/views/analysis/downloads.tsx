import type { TargetedMouseEvent, VNode } from "preact";
import { formatCount } from "../../lib/format";
import type { Term } from "../../lib/selection";
import { Icon } from "../parts/icon";
import { Popover } from "../parts/popover";
import { apiUrl, downloadKey, send } from "../state/api";
import { useCell } from "../state/cell";
import { tellError } from "../state/toast";

const FORMATS = [
  ["callgrind", "Callgrind", "KCachegrind, PhpStorm"],
  ["pprof", "pprof", "go tool pprof"],
  ["speedscope", "speedscope", "JSON"],
  ["folded", "Folded stacks", "flamegraph.pl"],
  ["xhprof", "XHProf", "JSON"],
  ["svg", "Flame graph", "SVG"],
  ["fprof", "fleetprof", "everything recorded"],
];

/** The other formats have no way to be upside down. */
const INVERTIBLE = ["speedscope", "folded", "svg"];

/** Long enough for the browser to have begun saving. */
const FILE_KEPT_MS = 60_000;

/** Left to itself, the browser would save an error's text as the file, or say nothing. */
async function save(url: string): Promise<void> {
  const response = await send(url);
  const disposition = response.headers.get("Content-Disposition") ?? "";
  const file = await response.blob();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(file);
  link.download = /filename="([^"]+)"/.exec(disposition)?.[1] ?? "profile";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), FILE_KEPT_MS);
}

function onDownload(event: TargetedMouseEvent<HTMLAnchorElement>): void {
  event.preventDefault();
  save(event.currentTarget.href).catch(({ message }: Error) =>
    tellError(new Error(`The download failed: ${message}`)),
  );
}

interface Props {
  terms: readonly Term[];
  requests: number;
  isInverted: boolean;
}

/** Callgrind in one click, and every format in two. Downloads follow the transforms. */
export function Downloads({ terms, requests, isInverted }: Props): VNode {
  const key = useCell(downloadKey);
  const inverts = (format: string) => isInverted && INVERTIBLE.includes(format);
  const urlOf = (format: string) =>
    apiUrl(`export/${format}`, terms, {
      invert: inverts(format) ? 1 : undefined,
      "download-key": key,
    });
  const extent = requests > 1 ? `The sum of ${formatCount(requests)} requests` : undefined;
  return (
    <div class="button-pair">
      <a
        class="button"
        href={urlOf("callgrind")}
        onClick={onDownload}
        title={extent}
        aria-label="Download callgrind"
      >
        <Icon name="download" />
        Callgrind
      </a>
      <Popover button={<Icon name="chevron" />} label="Other formats" buttonClass="square">
        {(close) => (
          <div class="menu">
            {FORMATS.map(([format, title, hint]) => (
              <a
                key={format}
                href={urlOf(format)}
                onClick={(event) => {
                  onDownload(event);
                  close();
                }}
              >
                {title}{" "}
                <span class="hint">
                  {hint}
                  {inverts(format) && ", inverted"}
                </span>
              </a>
            ))}
            {extent && <p class="hint">{extent}; the SVG has their mean.</p>}
          </div>
        )}
      </Popover>
    </div>
  );
}
