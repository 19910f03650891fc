// Chooses the metric and the transforms of a profile or a comparison.

import type { VNode } from "preact";
import type { Frame, Measured } from "../../lib/answers";
import { transformsOf, withTransforms } from "../../lib/pipeline";
import { displayName } from "../../lib/schema";
import { exactly, type Term } from "../../lib/selection";
import { Chip, Select, submitted } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Popover } from "../parts/popover";
import { useCell } from "../state/cell";
import { currentPlace, setOptions } from "../state/navigation";

const READY_MADE: readonly (readonly [text: string, transform: Term])[] = [
  ["Hide vendor/", ["hide", "vendor/"]],
  ["Hide built-in functions", ["hide", "{internal}"]],
  ["Collapse recursion", ["collapse", "recursion"]],
  ["Group by class", ["group", "class"]],
  ["Group by namespace", ["group", "namespace"]],
  ["Group by file", ["group", "file"]],
  ["Group by package", ["group", "package"]],
];

function addTransform(transform: Term): void {
  setOptions(withTransforms([...transformsOf(currentPlace.get().options), transform]));
}

function TransformMenu({ close }: { close(): void }): VNode {
  const add = (transform: Term) => {
    close();
    addTransform(transform);
  };
  return (
    <>
      <div class="menu">
        {READY_MADE.map(([text, transform]) => (
          <button key={text} type="button" onClick={() => add(transform)}>
            {text}
          </button>
        ))}
      </div>
      <form class="fields" onSubmit={submitted(({ name, pattern }) => add([name, pattern.trim()]))}>
        <select name="name" aria-label="Transform">
          <option value="focus">Focus on functions or files</option>
          <option value="hide">Hide functions or files</option>
          <option value="resolve">Put a folder before file names</option>
        </select>
        <input name="pattern" aria-label="Pattern" placeholder={"App\\Cart::*"} required />
        <button type="submit">Apply</button>
      </form>
    </>
  );
}

/** `last` is the latest answer, which knows what was recorded. */
export function PipelineControls({ last }: { last: Measured | undefined }): VNode {
  const { options } = useCell(currentPlace);
  const transforms = transformsOf(options);
  const metric = options.metric ?? last?.metric ?? "wall";
  const metrics = new Set([...(last?.metrics ?? ["wall"]), metric]);
  const button = (
    <>
      Transform <Icon name="chevron" />
    </>
  );
  return (
    <>
      {transforms.map((transform) => (
        <Chip
          key={transform.join()}
          text={transform.join(" ")}
          onRemove={() =>
            setOptions(withTransforms(transforms.filter((other) => other !== transform)))
          }
        />
      ))}
      <Popover button={button}>{(close) => <TransformMenu close={close} />}</Popover>
      <Select
        label="Metric"
        value={metric}
        choices={[...metrics].map((name) => [name, displayName(name)])}
        onChange={(chosen) => setOptions({ metric: chosen, span: undefined })}
      />
    </>
  );
}

export function FocusAndHide({ frame }: { frame: Frame }): VNode {
  return (
    <>
      <button type="button" onClick={() => addTransform(["focus", exactly(frame.name)])}>
        Focus
      </button>
      <button type="button" onClick={() => addTransform(["hide", exactly(frame.name)])}>
        Hide
      </button>
    </>
  );
}
