#include "agent/php/hooks/delegates.h"

void fp_delegates_find(struct fp_namer *namer, const zend_execute_data *call,
                       struct fp_delegates *delegates)
{
	zend_generator generator;

	delegates->count = 0;
	if (call->func != NULL || Z_TYPE(call->This) != IS_OBJECT) {
		return;
	}
	fp_namer_fetch(namer, &generator.std, Z_OBJ(call->This), sizeof(generator.std));
	const void *next = generator.std.ce == zend_ce_generator ? Z_OBJ(call->This) : NULL;
	while (next != NULL && delegates->count < FP_MAX_DELEGATES) {
		fp_namer_fetch(namer, &generator, next, sizeof(generator));
		next = generator.execute_data != NULL ? generator.node.parent : NULL;
		if (next != NULL) {
			delegates->calls[delegates->count++] = generator.execute_data;
		}
	}
}
