import type { VNode } from "preact";
import { Icon } from "../parts/icon";
import { Popover } from "../parts/popover";
import { caller, role } from "../state/api";
import { useCell } from "../state/cell";
import { palette, sourceTemplate, theme } from "../state/preferences";
import { signOut } from "../state/session";

function Panel(): VNode {
  const { name, app } = useCell(caller);
  return (
    <>
      <div class="fields">
        <label>
          Theme
          <select value={useCell(theme)} onChange={(event) => theme.set(event.currentTarget.value)}>
            <option value="">As the system</option>
            <option value="light">Light</option>
            <option value="dark">Dark</option>
          </select>
        </label>
        <label>
          Colours for worse and better
          <select
            value={useCell(palette)}
            onChange={(event) => palette.set(event.currentTarget.value)}
          >
            <option value="">Red and green</option>
            <option value="color-blind">Orange and blue</option>
          </select>
        </label>
        <label>
          Source links
          <input
            value={useCell(sourceTemplate)}
            placeholder="vscode://file/src/shop/{file}:{line}"
            spellcheck={false}
            onInput={(event) => sourceTemplate.set(event.currentTarget.value.trim())}
          />
        </label>
        <p class="hint">
          An editor’s or a repository’s address, with <code>{"{file}"}</code>,{" "}
          <code>{"{line}"}</code> and <code>{"{release}"}</code>.
        </p>
        <p class="hint">
          Signed in as {name}, with the role {useCell(role)}
          {app && ` for the app ${app}`}.
        </p>
      </div>
      <div class="menu">
        <button type="button" onClick={signOut}>
          Sign out
        </button>
      </div>
    </>
  );
}

export function Settings(): VNode {
  return (
    <Popover button={<Icon name="settings" />} label="Settings" buttonClass="quiet square">
      {() => <Panel />}
    </Popover>
  );
}
