// Stands in for gcc's thread sanitiser runtime, and logs each access that instrumented code makes.
long trace_length, trace[1 << 20][2];

static void note(void *address, int writes) {
  trace[trace_length][0] = (long)address;
  trace[trace_length++][1] = writes;
}

void __tsan_init(void) {}
void __tsan_func_entry(void *caller) { (void)caller; }
void __tsan_func_exit(void) {}
void __tsan_read4(void *address) { note(address, 0); }
void __tsan_write4(void *address) { note(address, 1); }
void __tsan_read8(void *address) { note(address, 0); }
void __tsan_write8(void *address) { note(address, 1); }
