/* Shared by the stand-in libraries. libcuda.so.1 holds all of the state. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void standin_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* `build` makes one of these for each function in NVIDIA's header: it logs its first call and returns `result`. */
#define STUB(name, result) \
  __attribute__((weak)) int name() { static int said; if (!said++) standin_log("stub %s", #name); return result; }
