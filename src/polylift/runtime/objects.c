/* The arrays, textures, pools, graphs and hints that a program has made, by kind and handle. */
#define _GNU_SOURCE
#include <search.h>
#include <stdlib.h>

#include "api.h"

struct object {
  enum object_kind kind;
  const void *handle;
  void *record;
  void (*forget)(void *record);
};

static int compare(const void *left, const void *right) {
  const struct object *a = left, *b = right;
  if (a->kind != b->kind) return (a->kind > b->kind) - (a->kind < b->kind);
  return ((uintptr_t)a->handle > (uintptr_t)b->handle) -
         ((uintptr_t)a->handle < (uintptr_t)b->handle);
}

void *plrt_keep(enum object_kind kind, const void *handle, void *record, void (*forget)(void *)) {
  struct process *process = this_process();
  struct object *object = plrt_new(sizeof *object);
  *object = (struct object){kind, handle, record, forget};
  pthread_mutex_lock(&process->lock);
  struct object **node = tsearch(object, &process->objects, compare);
  if (!node) plrt_fatal("out of memory");
  record = (*node)->record;
  if (*node != object) free(object);
  pthread_mutex_unlock(&process->lock);
  return record;
}

static void *look_up(struct object key, bool drops) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  struct object **node = tfind(&key, &process->objects, compare), *object = node ? *node : NULL;
  void *record = object ? object->record : NULL;
  if (object && drops) {
    tdelete(object, &process->objects, compare);
    free(object);
  }
  pthread_mutex_unlock(&process->lock);
  return record;
}

void *plrt_find(enum object_kind kind, const void *handle) {
  return look_up((struct object){.kind = kind, .handle = handle}, false);
}

void *plrt_drop(enum object_kind kind, const void *handle) {
  return look_up((struct object){.kind = kind, .handle = handle}, true);
}

static void forget(void *entry) {
  struct object *object = entry;
  if (object->forget) object->forget(object->record);
  free(object);
}

void plrt_forget_objects(void) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  void *tree = process->objects;
  process->objects = NULL;
  pthread_mutex_unlock(&process->lock);
  tdestroy(tree, forget);
}
