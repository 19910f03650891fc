// A headless browser, driven by Playwright: Chromium, or Firefox if FP_BROWSER says `firefox`.
// FP_CHROMIUM and FP_FIREFOX name one that is not on PATH.

import { which } from "./paths.js";

const LAUNCHERS = {
  chromium: ({ chromium }) =>
    chromium.launch({
      executablePath: process.env.FP_CHROMIUM ?? which("chromium"),
      args: ["--disable-gpu", "--disable-quic"],
    }),
  // This channel speaks WebDriver BiDi, which needs no patched Firefox.
  firefox: ({ firefox }) =>
    firefox.launch({
      channel: "moz-firefox",
      executablePath: process.env.FP_FIREFOX ?? which("firefox-esr"),
    }),
};

/** A Playwright `Browser`. */
export async function startBrowser(scope) {
  const launch = LAUNCHERS[process.env.FP_BROWSER ?? "chromium"];
  if (!launch) throw new Error("FP_BROWSER must be chromium or firefox");
  const browser = await launch(await import("playwright-core"));
  scope.after(() => browser.close());
  return browser;
}
