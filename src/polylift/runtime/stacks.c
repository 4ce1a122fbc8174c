/* Stacks for kernel code, and switching between them. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "cpu.h"

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

/* Before Linux 6.13 a guard page takes two of the 65,530 mappings that a process may have, and a
 * thousand stacks on each of many cores would use them up. Stacks past this many go unguarded. */
enum { MAX_GUARD_PAGES = 12 * 1024 };

/* Stack i is the i-th run of `bytes_each`, whose lowest page is its guard. Pages are committed as
 * they are touched. The start is null on failure. */
struct buffer plrt_map_stacks(size_t count, size_t bytes_each) {
  size_t page = sysconf(_SC_PAGESIZE), bytes = count * bytes_each;
  char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (start == MAP_FAILED) return (struct buffer){0};
  madvise(start, bytes, MADV_NOHUGEPAGE);
  long guards_before = atomic_fetch_add(&this_process()->guard_pages, count);
  for (size_t i = 0; i < count; i++) {
    char *guard = start + i * bytes_each;
    if (madvise(guard, page, MADV_GUARD_INSTALL) && (!i || guards_before + i < MAX_GUARD_PAGES))
      mprotect(guard, page, PROT_NONE);
  }
  return (struct buffer){start, bytes};
}

void plrt_unmap_stacks(struct buffer stacks, size_t count) {
  if (!stacks.start) return;
  munmap(stacks.start, stacks.bytes);
  this_process()->guard_pages -= count;
}

/* Only the registers that a call preserves are saved. The floating-point environment is the same
 * on every stack of a launch. */
#if defined(__x86_64__)

#define SUSPEND                                                      \
  "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n" \
  "mov %rsp, (%rdi)\n"
#define RESUME "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
#define SWITCH SUSPEND "mov %rsi, %rsp\n" RESUME
#define CALL_ON_STACK                                     \
  ".cfi_undefined rip\n" SUSPEND "mov %rsi, %rsp\n"       \
  "xor %ebp, %ebp; mov %rcx, %rdi; call *%rdx\n"          \
  "mov %rax, %rsp\n" RESUME

#elif defined(__aarch64__)

#define EACH_PAIR(op)                                                            \
  op " x19, x20, [sp, 0]\n" op " x21, x22, [sp, 16]\n" op " x23, x24, [sp, 32]\n"   \
  op " x25, x26, [sp, 48]\n" op " x27, x28, [sp, 64]\n" op " x29, x30, [sp, 80]\n"  \
  op " d8, d9, [sp, 96]\n" op " d10, d11, [sp, 112]\n" op " d12, d13, [sp, 128]\n"  \
  op " d14, d15, [sp, 144]\n"
#define SUSPEND "sub sp, sp, 160\n" EACH_PAIR("stp") "mov x9, sp\n str x9, [x0]\n"
#define RESUME EACH_PAIR("ldp") "add sp, sp, 160\n ret\n"
#define SWITCH SUSPEND "mov sp, x1\n" RESUME
#define CALL_ON_STACK                             \
  ".cfi_undefined x30\n" SUSPEND "mov sp, x1\n"   \
  "mov x29, 0\n mov x0, x3\n blr x2\n"            \
  "mov sp, x0\n" RESUME

#else
#error "polylift runs on x86-64 and AArch64"
#endif

#define FUNCTION(name, body)                                                                  \
  __asm__(".pushsection .text\n .p2align 4\n .globl " name "\n .hidden " name "\n"            \
          ".type " name ", %function\n" name ":\n .cfi_startproc\n" body ".cfi_endproc\n"     \
          ".size " name ", . - " name "\n .popsection\n")

FUNCTION("plrt_switch", SWITCH);
FUNCTION("plrt_call_on_stack", CALL_ON_STACK);
