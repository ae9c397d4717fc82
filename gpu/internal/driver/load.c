//go:build cuda

// Link-time stubs for libcuda. Each stub jumps through a function pointer,
// which loadDriver sets to the function in the real driver.
#include <cuda.h>
#include <dlfcn.h>

#define HIDDEN __attribute__((visibility("hidden"), used))

static CUresult notInitialized(void) { return CUDA_ERROR_NOT_INITIALIZED; }

// gorgonia.org/cu calls this as the program starts, and exits if it fails.
HIDDEN CUresult cuInit(unsigned flags) { return CUDA_SUCCESS; }

// The indirection through CALL lets the macros of cuda.h expand a name to its versioned symbol.
#define CALL(name) SYMBOL(name)

#define SYMBOL(symbol) \
	HIDDEN void *target_##symbol = notInitialized; \
	__asm__(".pushsection .text; .globl " #symbol "; .hidden " #symbol "; .type " #symbol ", @function\n" \
	        #symbol ": jmp *target_" #symbol "(%rip); .popsection");
#include "calls.h"
#undef SYMBOL

CUresult loadDriver(void) {
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	CUresult (*init)(unsigned) = driver ? dlsym(driver, "cuInit") : 0;
	if (!init) return CUDA_ERROR_NO_DEVICE;
#define SYMBOL(symbol) target_##symbol = dlsym(driver, #symbol) ?: notInitialized;
#include "calls.h"
	return init(0);
}
