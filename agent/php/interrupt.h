/*
 * Our handler of PHP's VM interrupt. PHP has one flag and one chain of handlers for all extensions,
 * so nobody can tell who raised it. We always call the rest of the chain, and see to it that pcntl,
 * which has no flag of its own, acts only on the interrupts that it raised.
 */
#ifndef FP_AGENT_PHP_INTERRUPT_H
#define FP_AGENT_PHP_INTERRUPT_H

/* As the module starts, and as it ends. */
void fp_interrupt_register(void);
void fp_interrupt_uninstall(void);

#endif
