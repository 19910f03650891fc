// A headless browser, driven by Playwright: Chromium, or Firefox if FP_BROWSER says `firefox`.
// FP_CHROMIUM and FP_FIREFOX name one that is not on PATH.

import { tempDir, which } from "./paths.js";

const LAUNCHERS = {
  chromium: ({ chromium }, options) =>
    chromium.launch({
      ...options,
      executablePath: process.env.FP_CHROMIUM ?? which("chromium"),
      args: ["--disable-gpu", "--disable-quic"],
    }),
  // This channel speaks WebDriver BiDi, which needs no patched Firefox.
  firefox: ({ firefox }, options) =>
    firefox.launch({
      ...options,
      channel: "moz-firefox",
      executablePath: process.env.FP_FIREFOX ?? which("firefox-esr"),
    }),
};

/** A Playwright `Browser`, with the `downloadsPath` where it saves files. */
export async function startBrowser(scope, name = process.env.FP_BROWSER ?? "chromium") {
  const launch = LAUNCHERS[name];
  if (!launch) throw new Error("FP_BROWSER must be chromium or firefox");
  const options = { downloadsPath: tempDir() };
  const browser = await launch(await import("playwright-core"), options);
  scope.after(() => browser.close());
  return Object.assign(browser, options);
}
