/* Finds or creates the process's state and each thread's, and carries them across fork.
 *
 * Every copy of the runtime has an ELF note that leads to its `plrt_process`, and a new copy adopts
 * the record of any older one. Unlike a shared symbol, a note needs no link flags and is found
 * whatever RTLD_LOCAL, -Bsymbolic or a version script hides. The dynamic loader runs constructors
 * one at a time, so two copies never attach at once.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api.h"
#include "cpu.h"

__attribute__((used)) struct process *plrt_process;
__thread struct thread *plrt_thread;

#define NOTE_NAME "polylift"
#define TEXT(number) #number
#define EXPANDED_TEXT(number) TEXT(number)

__asm__(".pushsection .note.polylift, \"a\", %note\n"
        ".balign 4\n"
        ".long 9, 4, " EXPANDED_TEXT(STATE_VERSION) "\n" /* sizes of name and payload; type */
        ".asciz \"" NOTE_NAME "\"\n"
        ".balign 4\n"
        ".long plrt_process - .\n"
        ".popsection\n");

static struct process *process_in_notes(const char *notes, size_t size, size_t alignment) {
  for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= size;) {
    const ElfW(Nhdr) *note = (const void *)(notes + offset);
    size_t payload = round_up(offset + sizeof *note + note->n_namesz, alignment);
    offset = round_up(payload + note->n_descsz, alignment);
    if (offset > size || note->n_type != STATE_VERSION || note->n_namesz != sizeof NOTE_NAME ||
        memcmp(note + 1, NOTE_NAME, sizeof NOTE_NAME))
      continue;
    const char *distance = notes + payload;
    struct process *found = *(struct process *const *)(distance + *(const int32_t *)distance);
    if (found) return found;
  }
  return NULL;
}

static int adopt_from_object(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  for (int i = 0; i < object->dlpi_phnum && !plrt_process; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    if (segment->p_type == PT_NOTE)
      plrt_process = process_in_notes((const char *)(object->dlpi_addr + segment->p_vaddr),
                                      segment->p_memsz, segment->p_align == 8 ? 8 : 4);
  }
  return plrt_process != NULL;
}

static void before_fork(void) {
  pthread_mutex_lock(&plrt_process->lock);
  pthread_mutex_lock(&plrt_process->heap.lock);
  pthread_mutex_lock(&plrt_process->output.lock);
}

static void after_fork(void) {
  pthread_mutex_unlock(&plrt_process->output.lock);
  pthread_mutex_unlock(&plrt_process->heap.lock);
  pthread_mutex_unlock(&plrt_process->lock);
}

static void after_fork_in_child(void) {
  /* The workers are gone, and the parent prints what was waiting. */
  plrt_process->pool = (struct pool){.lock = PTHREAD_MUTEX_INITIALIZER};
  plrt_process->output.length = 0;
  after_fork();
}

static void thread_exited(void *record) {
  struct thread *thread = record;
  /* Other destructors may still call the API, through a copy that has this record cached, so
   * wait for a late round. Sanitizers tear the thread down in the very last. */
  if (++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
    pthread_setspecific(plrt_process->thread_key, thread);
    return;
  }
  plrt_cpu_forget_thread(thread);
  free(thread);
  plrt_thread = NULL;
}

struct process *plrt_attach_process(void) {
  static struct process own = {
      .pool.lock = PTHREAD_MUTEX_INITIALIZER,
      .heap.lock = PTHREAD_MUTEX_INITIALIZER,
      .output.lock = PTHREAD_MUTEX_INITIALIZER,
      .lock = PTHREAD_MUTEX_INITIALIZER,
      .device = &plrt_cpu,
  };
  /* Workers and handlers run this copy's code for as long as the process lives. */
  plrt_pin(&plrt_cpu);
  if (dl_iterate_phdr(adopt_from_object, NULL)) return plrt_process;

  const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
  own.launch_blocking = blocking && atoi(blocking) != 0;
  plrt_reset_settings(&own.settings);
  plrt_process = &own;
  if (pthread_key_create(&own.thread_key, thread_exited) ||
      pthread_atfork(before_fork, after_fork, after_fork_in_child))
    plrt_fatal("cannot start the runtime: out of thread keys or memory");
  return &own;
}

__attribute__((constructor(101))) static void attach_at_load(void) { this_process(); }

struct thread *plrt_attach_thread(void) {
  pthread_key_t key = this_process()->thread_key;
  plrt_thread = pthread_getspecific(key);
  if (!plrt_thread) {
    plrt_thread = plrt_new(sizeof *plrt_thread);
    pthread_setspecific(key, plrt_thread);
  }
  return plrt_thread;
}

void plrt_pin(const void *address) {
  Dl_info symbol;
  struct link_map *object;
  /* The executable has an empty name, and needs no pin. */
  if (dladdr1(address, &symbol, (void **)&object, RTLD_DL_LINKMAP) && object->l_name[0])
    dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void plrt_fatal(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fflush(stdout);
  fputs("polylift: error: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  fflush(stderr);
  va_end(arguments);
  _exit(1);
}

void *plrt_new(size_t bytes) {
  void *record = calloc(1, bytes);
  if (!record) plrt_fatal("out of memory");
  return record;
}

void *plrt_resize(void *record, size_t bytes) {
  if (!(record = realloc(record, bytes))) plrt_fatal("out of memory");
  return record;
}
