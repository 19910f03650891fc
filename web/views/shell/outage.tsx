// What stands in for the whole viewer while it can't start.

import type { VNode } from "preact";
import { Message } from "../parts/layout";
import { outage } from "../state/api";
import { useCell } from "../state/cell";

export function Outage(): VNode | null {
  const reason = useCell(outage);
  return reason === undefined ? null : (
    <main>
      <Message title="Waiting for the collector">
        <p>{reason} This page keeps trying.</p>
      </Message>
    </main>
  );
}
