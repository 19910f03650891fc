/* The program that a shell command runs. */
#ifndef FP_AGENT_CORE_PROGRAM_H
#define FP_AGENT_CORE_PROGRAM_H

#include "proto/bytes.h"

/*
 * The path of the first program, past `exec`, `env`, `cd x &&` and variables, without its quotes.
 * It is a part of `command`, and may be empty.
 */
struct fp_bytes fp_program_of(const char *command);

#endif
