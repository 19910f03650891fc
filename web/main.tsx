import { render } from "preact";
import { type Schema, setSchema } from "./lib/schema";
import { App } from "./views/shell/app";
import { resumeSession } from "./views/state/session";

resumeSession();
// If the collector does not answer, the page is still drawn, and its views say so.
fetch("schema")
  .then((response): Promise<Schema> => response.json())
  .then(setSchema)
  .finally(() => render(<App />, document.body));
