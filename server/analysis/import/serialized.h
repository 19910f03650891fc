/* Reads what PHP's serialize() writes of arrays, strings and numbers, as the JSON of the same data.
 */
#ifndef FP_SERVER_ANALYSIS_IMPORT_SERIALIZED_H
#define FP_SERVER_ANALYSIS_IMPORT_SERIALIZED_H

#include "server/analysis/import/reading.h"

/* As fp_reading_json(). Every array becomes an object. */
cJSON *fp_reading_serialized(struct fp_reading *reading);

#endif
