// Headless Chromium, driven by Playwright. FP_CHROMIUM names one that is not on PATH.

import { which } from "./paths.js";

/** A Playwright `Browser`. */
export async function startBrowser(scope) {
  const { chromium } = await import("playwright-core");
  const browser = await chromium.launch({
    executablePath: process.env.FP_CHROMIUM ?? which("chromium"),
    args: ["--disable-gpu", "--disable-quic"],
  });
  scope.after(() => browser.close());
  return browser;
}
