// Reading and changing a SQLite file that no collector or relay has open.

import assert from "node:assert/strict";
import { php } from "./php.js";

const script = `<?php
  $db = new SQLite3($argv[1]);
  $db->enableExceptions(true);
  $rows = [];
  if (str_starts_with($argv[2], 'SELECT')) {
    for ($result = $db->query($argv[2]); $row = $result->fetchArray(SQLITE3_NUM);) $rows[] = $row;
  } else {
    $db->exec($argv[2]);
  }
  echo json_encode($rows);`;

/** Runs statements. For a SELECT, it resolves to the rows, as arrays. */
export async function sql(path, statement) {
  const options = { profiler: false, extensions: ["sqlite3"], args: [path, statement] };
  return JSON.parse((await php(script, options)).stdout);
}

/** Flips one bit of a blob in each row that matches. A negative `offset` counts from the end. */
export async function flipBit(path, table, column, where, offset) {
  const rows = await sql(path, `SELECT DISTINCT hex(${column}) FROM ${table} WHERE ${where}`);
  assert.ok(rows.length > 0, `no row of ${table} has ${where}`);
  for (const [hex] of rows) {
    const bytes = Buffer.from(hex, "hex");
    bytes[offset < 0 ? bytes.length + offset : offset] ^= 4;
    const change = `${column} = x'${bytes.toString("hex")}'`;
    await sql(path, `UPDATE ${table} SET ${change} WHERE (${where}) AND ${column} = x'${hex}'`);
  }
}
