// How names and numbers look, in tables and elsewhere.

import type { ComponentChildren, VNode } from "preact";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { formatShare, formatValue, type Unit } from "../../lib/format";
import { splitNamespace } from "../../lib/label";
import { termName } from "../../lib/selection";
import { sourceLink } from "../../lib/source-link";
import { useCell } from "../state/cell";
import { currentPlace } from "../state/navigation";
import { sourceTemplate } from "../state/preferences";

export const MISSING = <span class="muted">–</span>;

/** The namespace is faint, and is the first to be cut. */
export function FunctionName({ name }: { name: string }): VNode {
  const [namespace, rest] = splitNamespace(name);
  return (
    <span class="function-name" title={name}>
      {namespace && <span class="namespace">{namespace}</span>}
      <span>{rest}</span>
    </span>
  );
}

/** The release whose source is meant, where the selection does not name it. */
export const Release = createContext<string | undefined>(undefined);

interface SourceProps {
  file: string | null;
  line: number | null;
  /** In place of the one around it. */
  release?: string;
  /** Shows only the line's number. */
  isShort?: boolean;
}

/** A link, once the reader has said where the source is. */
export function Source({ file, line, release: own, isShort }: SourceProps): VNode | null {
  const template = useCell(sourceTemplate);
  const around = useContext(Release);
  const release = own ?? around ?? termName(currentPlace.get().selection, "release");
  if (!file) {
    return null;
  }
  const text = line ? `${file}:${line}` : file;
  const link = sourceLink(template, { file, line, release });
  const Tag = link ? "a" : "span";
  return (
    <Tag
      class="source"
      title={text}
      {...(link && { href: link, target: "_blank", rel: "noreferrer" })}
    >
      <bdi>{isShort ? line : text}</bdi>
    </Tag>
  );
}

interface AmountProps {
  value: number;
  /** `false` for a value that has no share. */
  whole: number | false;
  unit: Unit;
}

/** A value with its share of `whole`, as a percentage and a bar. */
export function Amount({ value, whole, unit }: AmountProps): VNode {
  if (whole === false) {
    return <span>{formatValue(value, unit)}</span>;
  }
  const share = whole > 0 ? Math.max(0, Math.min(1, value / whole)) : 0;
  return (
    <span class="amount">
      <span>{formatValue(value, unit)}</span>
      <span class="share" style={{ "--share": `${100 * share}%` }}>
        {formatShare(value, whole)}
      </span>
    </span>
  );
}

/** More is worse. A change that is `isFaint` is within noise. */
export function changeClass(change: number, isFaint = false): string {
  if (change === 0 || isFaint) {
    return "muted";
  }
  return change > 0 ? "worse" : "better";
}

interface BadgeProps {
  tone?: "accent" | "bad" | "warning" | "good";
  title?: string;
  children: ComponentChildren;
}

export function Badge({ tone, title, children }: BadgeProps): VNode {
  return (
    <span class={`badge ${tone ?? ""}`} title={title}>
      {children}
    </span>
  );
}
