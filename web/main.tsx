import { render } from "preact";
import { type Schema, setSchema } from "./lib/schema";
import { App } from "./views/shell/app";
import { Outage } from "./views/shell/outage";
import { askPatiently } from "./views/state/api";
import { resumeSession } from "./views/state/session";

resumeSession();
render(<Outage />, document.body);
askPatiently<Schema>("schema")
  .then(setSchema)
  .finally(() => render(<App />, document.body));
