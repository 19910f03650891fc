// What has got worse: one sentence for each finding, which leads to its evidence.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { evidenceHref, FINDING_KINDS, type Finding, type FindingsAnswer } from "../../lib/findings";
import { formatMoment, formatTime } from "../../lib/format";
import { type Selection, termName } from "../../lib/selection";
import { Badge } from "../parts/cells";
import { Card, Loaded } from "../parts/layout";
import { apiUrl, ask, role, useApi } from "../state/api";
import { useCell } from "../state/cell";
import { tellError } from "../state/toast";

const POLL_MS = 5000;
const FIRST_ROWS = 3;

interface RowProps {
  finding: Finding;
  isDismissed: boolean;
  onToggle(): void;
}

function FindingRow({ finding, isDismissed, onToggle }: RowProps): VNode {
  const { kind, app, cost_us, since } = finding;
  const mayDismiss = useCell(role) === "full";
  const tone = kind === "setup" || kind === "n_plus_one" ? "warning" : "bad";
  const facts = [
    app,
    `since ${formatMoment(Date.parse(since))}`,
    cost_us > 0 && `loses ${formatTime(cost_us)} an hour`,
  ];
  return (
    <li class={isDismissed ? "dismissed" : undefined}>
      <div class="finding-kind">
        {isDismissed ? <Badge>Dismissed</Badge> : <Badge tone={tone}>{FINDING_KINDS[kind]}</Badge>}
      </div>
      <div class="finding-text">
        <a href={evidenceHref(finding)}>{finding.sentence}</a>
        <span class="hint">{facts.filter(Boolean).join(" · ")}</span>
      </div>
      {mayDismiss && (
        <button type="button" class="quiet" onClick={onToggle}>
          {isDismissed ? "Undo" : "Dismiss"}
        </button>
      )}
    </li>
  );
}

/** One that the reader has just dismissed or restored, which keeps its place until they leave. */
interface Touched {
  readonly finding: Finding;
  readonly isDismissed: boolean;
}

function OpenFindings({ app }: { app: string | undefined }): VNode | null {
  const loading = useApi<FindingsAnswer>(apiUrl("findings", [], { app }), POLL_MS);
  const [touched, setTouched] = useState<Readonly<Record<string, Touched | undefined>>>({});
  const [showsAll, setShowsAll] = useState(false);
  const open = loading.answer?.findings ?? [];
  const held = Object.values(touched)
    .flatMap((one) => one?.finding ?? [])
    .filter(({ id }) => !open.some((finding) => finding.id === id));
  const findings = [...open, ...held].sort((a, b) => b.cost_us - a.cost_us);
  if (findings.length === 0) {
    return null;
  }
  const isDismissed = ({ id }: Finding) => touched[id]?.isDismissed ?? false;
  const toggle = (finding: Finding) => {
    const now = { finding, isDismissed: !isDismissed(finding) };
    const action = now.isDismissed ? "dismiss" : "restore";
    ask(apiUrl(`findings/${action}`, [["id", finding.id]]), { method: "POST" }).then(
      () => setTouched((last) => ({ ...last, [finding.id]: now })),
      tellError,
    );
  };
  const shown = showsAll ? findings : findings.slice(0, FIRST_ROWS);
  const more = findings.length > FIRST_ROWS && (
    <button type="button" onClick={() => setShowsAll(!showsAll)}>
      {showsAll ? "Show fewer" : `Show all ${findings.length}`}
    </button>
  );
  const show = () => (
    <ul class="findings">
      {shown.map((finding) => (
        <FindingRow
          key={finding.id}
          finding={finding}
          isDismissed={isDismissed(finding)}
          onToggle={() => toggle(finding)}
        />
      ))}
    </ul>
  );
  return (
    <Card title="Findings" hint="Open now, the costliest first" actions={more}>
      <Loaded from={loading}>{show}</Loaded>
    </Card>
  );
}

/** Nothing, unless there are some. Of the selection, only the app applies. */
export function Findings({ selection }: { selection: Selection }): VNode {
  const app = termName(selection, "app");
  return <OpenFindings key={app} app={app} />;
}
