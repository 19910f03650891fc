import { render } from "preact";
import type { Role } from "./lib/fleet-answers";
import { App } from "./views/shell/app";
import { ask, role } from "./views/state/api";
import { tellError } from "./views/state/toast";

ask<{ role: Role }>("session").then((session) => role.set(session.role), tellError);
render(<App />, document.body);
