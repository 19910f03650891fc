import { render } from "preact";
import { App } from "./views/shell/app";
import { resumeSession } from "./views/state/session";

resumeSession();
render(<App />, document.body);
