// Goes from an id in a log or a tracing system to its profile.

import type { VNode } from "preact";
import { pastedId } from "../../lib/failures";
import type { ProfilesAnswer } from "../../lib/fleet-answers";
import { requestHref } from "../../lib/links";
import { href } from "../../lib/place";
import { submitted } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Popover } from "../parts/popover";
import { apiUrl, ask } from "../state/api";
import { go } from "../state/navigation";
import { tellError } from "../state/toast";

/** Both kinds of id are 32 hex digits. A trace may have several requests. */
async function find(text: string): Promise<string> {
  const id = pastedId(text);
  if (id === undefined) {
    throw new Error("An id is 32 hex digits. A whole traceparent will do too.");
  }
  for (const key of ["id", "trace_id"]) {
    const { profiles } = await ask<ProfilesAnswer>(apiUrl("profiles", [[key, id]], { limit: 2 }));
    if (profiles.length > 0) {
      return profiles.length === 1 ? requestHref(profiles[0].id) : href("requests", [[key, id]]);
    }
  }
  throw new Error(`The request of ${id} was not kept, has expired or has not arrived yet.`);
}

export function FindRequest(): VNode {
  const panel = (close: () => void) => {
    const onSubmit = submitted(({ id }) =>
      find(id).then((address) => {
        close();
        go(address);
      }, tellError),
    );
    return (
      <form class="fields" onSubmit={onSubmit}>
        <label>
          Trace id or profile id
          <input name="id" type="search" required autofocus size={34} spellcheck={false} />
        </label>
        <button type="submit">Find</button>
      </form>
    );
  };
  return (
    <Popover button={<Icon name="search" />} label="Find a request" buttonClass="quiet square">
      {panel}
    </Popover>
  );
}
