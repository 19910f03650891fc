/* Called through FFI: blocks while PHP's stack is wrong in one way after another, then mends it. */
#include <php.h>

#include <sys/mman.h>

#define PAGE_BYTES 4096

void scramble(int rounds);

void scramble(int rounds)
{
	zend_execute_data *top = EG(current_execute_data);
	zend_execute_data *caller = top->prev_execute_data;
	const zend_execute_data kept = *caller;
	/* One page of noise, and then one that can't be read. */
	uintptr_t *noise = mmap(NULL, 2 * (size_t)PAGE_BYTES, PROT_READ | PROT_WRITE,
	                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *end = (char *)noise + PAGE_BYTES;
	void *const wrong[] = {(void *)8,  end, end - 16, noise,
	                       noise + 64, top, caller,   (void *)-1};
	const size_t count = sizeof(wrong) / sizeof(*wrong);
	unsigned seed = 1;

	mprotect(end, PAGE_BYTES, PROT_NONE);
	for (int round = 0; round < rounds; round++) {
		zend_function function = *kept.func;
		zend_class_entry class = *zend_standard_class_def;
		void *pointer = wrong[(size_t)rand_r(&seed) % count];
		for (size_t i = 0; i < PAGE_BYTES / sizeof(*noise); i++) {
			int choice = rand_r(&seed);
			noise[i] = choice % 2 ? (uintptr_t)wrong[(size_t)choice / 2 % count]
			                      : (uintptr_t)choice % 8;
		}
		void *const places[] = {
			&caller->prev_execute_data,
			&caller->func,
			&caller->opline,
			&function.common.function_name,
			&function.common.scope,
			&function.op_array.filename,
			&class.name,
			&EG(current_execute_data),
		};
		function.common.scope = &class;
		caller->func = &function;
		memcpy(places[(size_t)rand_r(&seed) % (sizeof(places) / sizeof(*places))], &pointer,
		       sizeof(pointer));
		usleep(500);
		*caller = kept;
		EG(current_execute_data) = top;
	}
	munmap(noise, 2 * (size_t)PAGE_BYTES);
}
