/* Symfony's Console, which Artisan is built on. A command checks its input just before it runs. */
#include "agent/php/frameworks/frameworks.h"
#include "agent/php/frameworks/route.h"
#include "agent/php/peek.h"

#define CONSOLE "Symfony\\Component\\Console\\"

void fp_console_watch(struct fp_worker *worker, const zend_execute_data *caller,
                      struct fp_buffer *out)
{
	const zend_execute_data *run = caller->prev_execute_data;

	if (fp_peek_is_method(caller, CONSOLE "Input\\Input", "validate") &&
	    fp_peek_is_method(run, CONSOLE "Command\\Command", "run")) {
		const zend_string *name = fp_peek_string(fp_peek_own_property(run, "name"));
		fp_route_write(out, name != NULL ? ZSTR_VAL(name) : "");
	}
}
