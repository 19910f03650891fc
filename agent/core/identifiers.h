/* Names that may have been made from data, such as those of tables, columns and hooks. */
#ifndef FP_AGENT_CORE_IDENTIFIERS_H
#define FP_AGENT_CORE_IDENTIFIERS_H

#include "agent/core/vocabulary.h"

/* SQL's keywords and usual functions, for the vocabulary: frameworks and drivers build them too. */
extern const char fp_sql_keywords[];

/*
 * Copies `text` with `?` for each part of a name that the application does not spell, so that
 * `shop_alice_orders` gives `shop_?_orders`. A quoted name of several words is kept or hidden as a
 * whole. Returns the size of the copy, which is never longer than `text`.
 */
size_t fp_identifiers_mask(uint8_t *out, struct fp_bytes text, struct fp_vocabulary *vocabulary);

#endif
