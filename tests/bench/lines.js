// How close planted hot lines come to their true shares.
//
// Options: the CPU time for each function, in milliseconds (3000).

import {
  figure,
  JIT,
  OPCACHE,
  plantedShares,
  startCollector,
  withScope,
  worstError,
} from "../support/index.js";

const cpuMs = Number(process.argv[2] ?? 3000);

await withScope(async (scope) => {
  const collector = await startCollector(scope);
  for (const [engine, ini] of Object.entries({ opcache: OPCACHE, JIT })) {
    const all = await plantedShares(collector, engine, ini, cpuMs);
    for (const [name, shares] of Object.entries(all)) {
      const note = shares.map((share) => share.toFixed(1)).join(", ");
      const value = worstError(shares);
      figure({ name: `lines: ${name}, ${engine}`, value, unit: "points", atMost: 3, note });
    }
  }
});
