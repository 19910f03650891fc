import assert from "node:assert/strict";
import { test } from "node:test";
import { findFile, findMismatch, indexCheckout } from "./checkout";

test("a file is found from any folder, and never by its last name alone", () => {
  const paths = ["shop/src/Cart.php", "shop/vendor/x/src/Cart.php", "shop/lib/Tax.php"];
  const checkout = indexCheckout(paths.map((path) => [path, path] as const));
  assert.equal(findFile(checkout, "src/Cart.php"), paths[0]);
  assert.equal(findFile(checkout, "/srv/shop/vendor/x/src/Cart.php"), paths[1]);
  assert.equal(findFile(checkout, "src/Tax.php"), undefined);
});

test("a file that can't have run is told apart", () => {
  const source = ["<?php", "function price() {", "  // net", "  return 1;", "}", ""];
  const price = { name: "App\\Cart::price", line: 2 };
  assert.equal(findMismatch(source, price, [4]), undefined);
  assert.equal(findMismatch(source, { name: "{closure:a.php:4}", line: 4 }, [4]), undefined);
  assert.equal(findMismatch(source, price, [9]), "it has no line 9");
  assert.equal(findMismatch(source, { ...price, line: 4 }, [4]), "price is not at line 4");
  assert.equal(findMismatch(source, price, [3]), "line 3 has no code");
});
