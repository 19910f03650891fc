// Small controls that many views share.

import type { ComponentChildren, VNode } from "preact";
import { useRef } from "preact/hooks";
import { hrefWith, type Options } from "../../lib/place";
import { useCell } from "../state/cell";
import { useShortcuts } from "../state/keys";
import { currentPlace, setOptions } from "../state/navigation";
import { Icon, IconButton } from "./icon";

export type Choice = readonly [value: string, text: string];

interface SelectProps {
  label: string;
  value: string;
  choices: readonly Choice[];
  onChange(value: string): void;
}

export function Select({ label, value, choices, onChange }: SelectProps): VNode {
  const listed = choices.find((choice) => choice[0] === value);
  const all: readonly Choice[] = listed ? choices : [...choices, [value, value]];
  return (
    <label class="select">
      <span class="muted" aria-hidden="true">
        {label}
      </span>
      <span class="cut" aria-hidden="true">
        {listed?.[1] ?? value}
      </span>
      <select
        aria-label={label}
        value={value}
        onChange={(event) => onChange(event.currentTarget.value)}
      >
        {all.map(([choice, text]) => (
          <option key={choice} value={choice}>
            {text}
          </option>
        ))}
      </select>
      <Icon name="chevron" />
    </label>
  );
}

interface TabsProps {
  label: string;
  /** The option of the URL that holds the choice. */
  option: string;
  value: string;
  choices: readonly Choice[];
  /** Options that belong to this tab, and that leaving it for another clears. */
  cleared(to: string): Options;
}

export function Tabs({ label, option, value, choices, cleared }: TabsProps): VNode {
  const place = useCell(currentPlace);
  return (
    <nav class="tabs" aria-label={label}>
      {choices.map(([choice, text]) => (
        <a
          key={choice}
          href={hrefWith(place, { ...cleared(choice), [option]: choice })}
          aria-current={choice === value}
        >
          {text}
        </a>
      ))}
    </nav>
  );
}

export function Chip({ text, onRemove }: { text: string; onRemove(): void }): VNode {
  return (
    <span class="chip">
      <span class="cut" title={text}>
        {text}
      </span>
      <IconButton icon="close" label={`Remove ${text}`} onClick={onRemove} />
    </span>
  );
}

interface SearchProps {
  label: string;
  /** The option of the URL that holds the text. Ctrl+F goes to the one named `search`. */
  option?: string;
  /** What was found, such as the matched share. */
  children?: ComponentChildren;
  onEnter?(step: 1 | -1): void;
}

export function Search({ label, option = "search", children, onEnter }: SearchProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  const search = useCell(currentPlace).options[option] ?? "";
  const focus = () => {
    input.current?.focus();
    input.current?.select();
  };
  useShortcuts(option === "search" ? { "Ctrl+f": focus, "/": focus } : {});

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter") {
      onEnter?.(event.shiftKey ? -1 : 1);
    } else if (event.key === "Escape") {
      setOptions({ [option]: undefined }, "replace");
      input.current?.blur();
    }
  };
  return (
    <div class="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        value={search}
        onInput={(event) => setOptions({ [option]: event.currentTarget.value }, "replace")}
        onKeyDown={onKeyDown}
      />
      <output>{children}</output>
    </div>
  );
}

/** An `onSubmit` handler that passes on the form's fields by name. */
export function submitted(act: (fields: Record<string, string>) => void): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    const fields = [...new FormData(event.target as HTMLFormElement)];
    act(Object.fromEntries(fields.map(([name, value]) => [name, `${value}`])));
  };
}
