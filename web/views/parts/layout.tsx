// The boxes that pages are built of, and their loading, empty and failed states.

import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Selected } from "../../lib/answers";
import { formatClock } from "../../lib/format";
import { sentencesOf } from "../../lib/notes";
import { type Loading, refresh } from "../state/api";
import { Icon } from "./icon";

interface HeadingProps {
  title: string;
  /** The page that this one is part of. */
  parent?: { title: string; href: string };
  children?: ComponentChildren;
}

export function PageHeading({ title, parent, children }: HeadingProps): VNode {
  useEffect(() => {
    document.title = `${title} · fleetprof`;
  }, [title]);
  return (
    <div class="page-heading">
      <div class="page-title">
        {parent && (
          <a class="way-back" href={parent.href}>
            {parent.title}
          </a>
        )}
        <h1 title={title}>{title}</h1>
      </div>
      <div class="controls">{children}</div>
    </div>
  );
}

interface CardProps {
  title: string;
  hint?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, hint, actions, children }: CardProps): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {hint && <span class="hint">{hint}</span>}
        {actions && <div class="controls">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

export function Message({ title, children }: Omit<HeadingProps, "parent">): VNode {
  return (
    <div class="message">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

interface LoadedProps<Answer> {
  from: Loading<Answer>;
  children(answer: Answer): ComponentChildren;
}

/** The last answer stays in view, dimmed, until the next one comes. */
export function Loaded<Answer>({ from, children }: LoadedProps<Answer>): VNode {
  if (from.error !== undefined) {
    return (
      <div class="message failed" role="alert">
        <Icon name="alert" />
        <strong>This could not be loaded</strong>
        <p>{from.error}</p>
        <button type="button" onClick={refresh}>
          Try again
        </button>
      </div>
    );
  }
  return (
    <div class="loaded" aria-busy={from.isLoading && !from.stale}>
      {from.stale && (
        <div class="notes warning stale" role="alert">
          <Icon name="alert" />
          <p>
            This is as it was at {formatClock(from.stale.sinceMs)}. {from.stale.reason}
          </p>
        </div>
      )}
      {from.answer === undefined ? (
        <div class="message loading" role="status">
          Loading…
        </div>
      ) : (
        children(from.answer)
      )}
    </div>
  );
}

interface EmptyProps {
  answer: Selected;
  children?: ComponentChildren;
}

/** The server's notes say what nearby does have data. */
export function Empty({ answer, children }: EmptyProps): VNode {
  return (
    <Message title={answer.unanswerable ? "This can’t be answered" : "Nothing to show"}>
      <p>{sentencesOf(answer.notes).join(" ")}</p>
      {children}
    </Message>
  );
}

export type Fact = readonly [name: string, value: ComponentChildren];

/** Named values; those that are missing are left out. */
export function Facts({ facts, look }: { facts: readonly Fact[]; look: string }): VNode {
  return (
    <dl class={`facts ${look}`}>
      {facts
        .filter(([, value]) => value !== undefined && value !== null && value !== false)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
