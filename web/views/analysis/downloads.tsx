import type { VNode } from "preact";
import { formatCount } from "../../lib/format";
import type { Term } from "../../lib/selection";
import { Icon } from "../parts/icon";
import { Popover } from "../parts/popover";
import { apiUrl, downloadKey } from "../state/api";
import { useCell } from "../state/cell";

const FORMATS = [
  ["callgrind", "Callgrind", "KCachegrind, PhpStorm"],
  ["pprof", "pprof", "go tool pprof"],
  ["speedscope", "speedscope", "JSON"],
  ["folded", "Folded stacks", "flamegraph.pl"],
  ["xhprof", "XHProf", "JSON"],
  ["svg", "Flame graph", "SVG"],
  ["fprof", "fleetprof", "everything recorded"],
];

interface Props {
  terms: readonly Term[];
  requests: number;
}

/** Callgrind in one click, and every format in two. Downloads follow the transforms. */
export function Downloads({ terms, requests }: Props): VNode {
  const key = useCell(downloadKey);
  const urlOf = (format: string) => apiUrl(`export/${format}`, terms, { "download-key": key });
  const extent = requests > 1 ? `The sum of ${formatCount(requests)} requests` : undefined;
  return (
    <div class="button-pair">
      <a
        class="button"
        href={urlOf("callgrind")}
        download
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
              <a key={format} href={urlOf(format)} download onClick={close}>
                {title} <span class="hint">{hint}</span>
              </a>
            ))}
            {extent && <p class="hint">{extent}; the SVG has their mean.</p>}
          </div>
        )}
      </Popover>
    </div>
  );
}
