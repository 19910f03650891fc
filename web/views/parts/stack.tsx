import type { VNode } from "preact";
import type { Frame } from "../../lib/answers";
import { FunctionName, Source } from "./cells";

/** `frames` has the outermost call first. Only the innermost `most` are shown. */
export function Stack({ frames, most }: { frames: readonly Frame[]; most?: number }): VNode {
  return (
    <ol class="stack calls" aria-label="Stack, innermost call first">
      {[...frames]
        .reverse()
        .slice(0, most)
        .map((frame, depth) => (
          <li key={depth}>
            <FunctionName name={frame.name} />
            <Source file={frame.file} line={frame.line} />
          </li>
        ))}
    </ol>
  );
}
