/* The class Profiler\Blocks. profiler.stub.php declares and explains it. */
#ifndef FP_AGENT_PHP_API_BLOCKS_H
#define FP_AGENT_PHP_API_BLOCKS_H

#include "agent/php/compat.h"

/* As the module starts. */
void fp_blocks_register(zend_class_entry *class);

/* Call it as a request ends: the blocks that it began and left open become spans. */
void fp_blocks_record_open(void);

#endif
