// A real WordPress that reports to a collector, with faults for the viewer to find.

import { copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { counted, OPCACHE, php, startFpm, startWordpress, until } from "../support/index.js";

const source = (name) => fileURLToPath(new URL(`site/${name}`, import.meta.url));

export async function startSite(scope, collector) {
  const wordpress = await startWordpress(scope);
  const plugins = join(wordpress.root, "wp-content/mu-plugins");
  mkdirSync(plugins, { recursive: true });
  copyFileSync(source("related-posts.php"), join(plugins, "related-posts.php"));
  copyFileSync(source("worker.php"), join(wordpress.root, "worker.php"));

  const settings = (more) => ({
    ...OPCACHE,
    "profiler.collector": collector.address,
    "profiler.root": wordpress.root,
    "profiler.app": "blog",
    "profiler.sample_ms": 2,
    ...more,
  });

  return {
    paths: wordpress.paths,

    /** Starts php-fpm on a release, and gives the function that requests a page of it. */
    async deploy(release, ini = {}) {
      const fpm = await startFpm(scope, { ini: settings({ "profiler.release": release, ...ini }) });
      return (uri) => fpm.request(wordpress.script, { uri });
    },

    /** Runs twelve jobs, and traces them. */
    work: (release) =>
      php(join(wordpress.root, "worker.php"), {
        cwd: wordpress.root,
        ini: settings({
          "profiler.release": release,
          "profiler.jobs": "Jobs\\Digest::send,Jobs\\Sitemap::build",
          "profiler.trace_one_in": 1,
        }),
      }),

    /** Waits until the collector has counted this many requests of a selection. */
    untilCounted: (count, selection) =>
      until(async () => (await counted(collector, selection)) >= count, {
        what: `${count} requests of ${JSON.stringify(selection)}`,
      }),
  };
}
