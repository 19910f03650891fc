/* The functions that scripts call. profiler.stub.php declares and explains them. */
#ifndef FP_AGENT_PHP_API_API_H
#define FP_AGENT_PHP_API_API_H

#include "agent/php/worker.h"

extern const zend_function_entry *const fp_api_functions;

/* As the module starts. */
void fp_api_register_classes(void);

#endif
