// The frame around every page.

import type { VNode } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { scopeOf } from "../../lib/links";
import { href, type Page, type Place } from "../../lib/place";
import { ComparePage } from "../pages/compare";
import { FleetPage } from "../pages/fleet";
import { ProfilePage } from "../pages/profile";
import { RequestsPage } from "../pages/requests";
import { RoutePage } from "../pages/route";
import { RunningPage } from "../pages/running";
import { StatusPage } from "../pages/status";
import { IconButton } from "../parts/icon";
import { Message } from "../parts/layout";
import { role } from "../state/api";
import { useCell } from "../state/cell";
import { currentPlace, originPlace } from "../state/navigation";
import { toast } from "../state/toast";
import { FindRequest } from "./find-request";
import { Help } from "./help";
import { Import } from "./import";
import { Outage } from "./outage";
import { Settings } from "./settings";
import { SignIn } from "./sign-in";

const PAGES: Record<Page, (props: { place: Place }) => VNode> = {
  fleet: FleetPage,
  route: RoutePage,
  running: RunningPage,
  requests: RequestsPage,
  profile: ProfilePage,
  compare: ComparePage,
  status: StatusPage,
};

const MENU = [
  ["fleet", "Fleet"],
  ["running", "Running"],
  ["requests", "Requests"],
  ["profile", "Profile"],
  ["compare", "Compare"],
  ["status", "Status"],
] as const;

function TopBar({ place }: { place: Place }): VNode {
  const section = place.page === "route" ? "fleet" : place.page;
  return (
    <header class="top-bar">
      <a class="brand" href={href("fleet")} aria-label="fleetprof">
        <img src="icon.svg" alt="" width={22} height={22} />
        <span>fleetprof</span>
      </a>
      <nav aria-label="Pages">
        {MENU.map(([page, title]) => (
          <a
            key={page}
            href={href(page, scopeOf(originPlace()))}
            aria-current={page === section ? "page" : undefined}
          >
            {title}
          </a>
        ))}
      </nav>
      <div class="controls">
        <FindRequest />
        <Import />
        <Settings />
        <Help />
      </div>
    </header>
  );
}

function Toast(): VNode {
  const message = useCell(toast);
  return (
    <div role="status">
      {message && (
        <div class={message.isError ? "toast failed" : "toast"}>
          {message.text}
          <IconButton icon="close" label="Dismiss" onClick={() => toast.set(undefined)} />
        </div>
      )}
    </div>
  );
}

function CurrentPage({ place }: { place: Place }): VNode {
  const [error, reset] = useErrorBoundary(reportError);
  useLayoutEffect(() => error && reset(), [place]);
  const Shown = PAGES[place.page];
  return error ? (
    <main>
      <Message title="This page could not be shown">
        <p>{`${error}`}</p>
      </Message>
    </main>
  ) : (
    <Shown place={place} />
  );
}

export function App(): VNode {
  const place = useCell(currentPlace);
  const current = useCell(role);
  const isSignedIn = current === "full" || current === "trace" || current === "read";
  return (
    <>
      {isSignedIn && <TopBar place={place} />}
      {isSignedIn ? <CurrentPage place={place} /> : current === undefined ? <Outage /> : <SignIn />}
      <Toast />
    </>
  );
}
