/* Hints on managed memory and on streams. None changes a result, but programs read them back. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>

#include "api.h"

enum { PAGE = 4 * KB };

/* An allocation's hints are a byte for each page and note. A location is kept less that of none. */
enum note { READ_MOSTLY, PREFERRED, LAST_PREFETCH, ACCESSED_BY_HOST, ACCESSED_BY_DEVICE, NOTES };

struct range {
  struct allocation allocation;
  uint8_t *notes[NOTES]; /* from its first page on */
  size_t pages;
};

/* What is kept under the handle, which starts as a copy of `first` or else as zeros. */
static void *kept(enum object_kind kind, const void *handle, const void *first, size_t bytes) {
  void *record = plrt_find(kind, handle);
  if (record) return record;
  void *made = plrt_new(bytes);
  if (first) memcpy(made, first, bytes);
  record = plrt_keep(kind, handle, made, free);
  if (record != made) free(made);
  return record;
}

static size_t pages_of(const void *start, size_t bytes) {
  return bytes ? ((uintptr_t)start % PAGE + bytes - 1) / PAGE + 1 : 0;
}

static cudaError_t find_range(const char *start, size_t bytes, struct range *range) {
  struct allocation *whole = &range->allocation;
  REQUIRE_VALID(plrt_find_allocation(start, whole));
  REQUIRE_VALID(whole->kind == MANAGED || whole->kind == MANAGED_VARIABLE);
  REQUIRE_VALID(bytes <= whole->bytes - (start - whole->start));
  size_t all = pages_of(whole->start, whole->bytes);
  size_t before = (uintptr_t)start / PAGE - (uintptr_t)whole->start / PAGE;
  uint8_t *notes = kept(MEMORY_HINTS, whole->start, NULL, NOTES * all);
  for (int note = 0; note < NOTES; note++) range->notes[note] = notes + note * all + before;
  range->pages = pages_of(start, bytes);
  return cudaSuccess;
}

/* A managed variable never moves, nor does any memory on the CPU. */
static cudaError_t give(struct hint hint, enum note note, int value) {
  const struct device *device = this_process()->device;
  struct range range;
  TRY(find_range(hint.start, hint.bytes, &range));
  if (device->hint && range.allocation.kind == MANAGED) TRY(plrt_outcome(device->hint(hint)));
  if (note != NOTES) memset(range.notes[note], value, range.pages);
  return cudaSuccess;
}

cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t bytes, int device,
                                 cudaStream_t stream) {
  TRY(plrt_check_stream(stream));
  if (device != cudaCpuDeviceId) REQUIRE_DEVICE(device);
  return give((struct hint){PREFETCH, pointer, bytes, 0, device, stream}, LAST_PREFETCH,
              device - cudaInvalidDeviceId);
}

cudaError_t cudaMemAdvise(const void *pointer, size_t bytes, enum cudaMemoryAdvise advice,
                          int device) {
  TRY(plrt_start());
  REQUIRE_VALID(advice >= cudaMemAdviseSetReadMostly && advice <= cudaMemAdviseUnsetAccessedBy);
  bool names_device = advice == cudaMemAdviseSetPreferredLocation ||
                      advice >= cudaMemAdviseSetAccessedBy;
  if (names_device && device != cudaCpuDeviceId) REQUIRE_DEVICE(device);
  struct hint hint = {ADVISE, pointer, bytes, advice, names_device ? device : 0, NULL};
  switch (advice) {
  case cudaMemAdviseSetReadMostly: return give(hint, READ_MOSTLY, true);
  case cudaMemAdviseUnsetReadMostly: return give(hint, READ_MOSTLY, false);
  case cudaMemAdviseSetPreferredLocation: return give(hint, PREFERRED, device - cudaInvalidDeviceId);
  case cudaMemAdviseUnsetPreferredLocation: return give(hint, PREFERRED, 0);
  default:
    return give(hint, device == cudaCpuDeviceId ? ACCESSED_BY_HOST : ACCESSED_BY_DEVICE,
                advice == cudaMemAdviseSetAccessedBy);
  }
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void *pointer, size_t bytes,
                                     unsigned flags) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost ||
                flags == cudaMemAttachSingle);
  return give((struct hint){ATTACH, pointer, bytes, flags, 0, stream}, NOTES, 0);
}

/* What all the pages say, or 0 if they differ. */
static int agreed(const struct range *range, enum note note) {
  const uint8_t *first = range->notes[note];
  return memcmp(first, first + 1, range->pages - 1) ? 0 : *first;
}

static void list_accessors(const struct range *range, int *devices, size_t room) {
  size_t count = 0;
  if (agreed(range, ACCESSED_BY_HOST)) devices[count++] = cudaCpuDeviceId;
  if (agreed(range, ACCESSED_BY_DEVICE) && count < room) devices[count++] = 0;
  while (count < room) devices[count++] = cudaInvalidDeviceId;
}

static int location(const struct range *range, enum note note, bool wants_type) {
  int device = agreed(range, note) + cudaInvalidDeviceId;
  if (!wants_type) return device;
  if (device == cudaInvalidDeviceId) return cudaMemLocationTypeInvalid;
  return device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
}

cudaError_t cudaMemRangeGetAttribute(void *value, size_t room, enum cudaMemRangeAttribute attribute,
                                     const void *pointer, size_t bytes) {
  struct range range;
  int *answer = value;
  TRY(plrt_start());
  REQUIRE_VALID(value && bytes && room && room % sizeof *answer == 0);
  REQUIRE_VALID(room == sizeof *answer || attribute == cudaMemRangeAttributeAccessedBy);
  TRY(find_range(pointer, bytes, &range));
  switch (attribute) {
  case cudaMemRangeAttributeReadMostly: *answer = agreed(&range, READ_MOSTLY); return cudaSuccess;
  case cudaMemRangeAttributeAccessedBy:
    list_accessors(&range, answer, room / sizeof *answer);
    return cudaSuccess;
  case cudaMemRangeAttributePreferredLocation:
  case cudaMemRangeAttributePreferredLocationId:
  case cudaMemRangeAttributePreferredLocationType:
    *answer = location(&range, PREFERRED, attribute == cudaMemRangeAttributePreferredLocationType);
    return cudaSuccess;
  case cudaMemRangeAttributeLastPrefetchLocation:
  case cudaMemRangeAttributeLastPrefetchLocationId:
  case cudaMemRangeAttributeLastPrefetchLocationType:
    *answer =
        location(&range, LAST_PREFETCH, attribute == cudaMemRangeAttributeLastPrefetchLocationType);
    return cudaSuccess;
  }
  return plrt_fail(cudaErrorInvalidValue);
}

cudaError_t cudaMemRangeGetAttributes(void **values, size_t *rooms,
                                      enum cudaMemRangeAttribute *attributes, size_t count,
                                      const void *pointer, size_t bytes) {
  REQUIRE_VALID(values && rooms && attributes && count);
  for (size_t i = 0; i < count; i++)
    TRY(cudaMemRangeGetAttribute(values[i], rooms[i], attributes[i], pointer, bytes));
  return cudaSuccess;
}

/* These tune a GPU's cache and its driver, and are not passed on. They are kept by the stream's id. */
struct stream_hints {
  struct cudaAccessPolicyWindow window;
  enum cudaSynchronizationPolicy policy;
};

static cudaError_t find_hints(cudaStream_t stream, struct stream_hints **hints) {
  static const struct stream_hints first = {.policy = cudaSyncPolicyAuto};
  unsigned long long id;
  TRY(cudaStreamGetId(stream, &id));
  *hints = kept(STREAM_HINTS, (void *)id, &first, sizeof first);
  return cudaSuccess;
}

static bool is_stream_attribute(cudaStreamAttrID attribute) {
  return attribute == cudaStreamAttributeAccessPolicyWindow ||
         attribute == cudaStreamAttributeSynchronizationPolicy;
}

cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID attribute,
                                   const cudaStreamAttrValue *value) {
  struct stream_hints *hints;
  TRY(find_hints(stream, &hints));
  REQUIRE_VALID(value && is_stream_attribute(attribute));
  if (attribute == cudaStreamAttributeAccessPolicyWindow)
    hints->window = value->accessPolicyWindow;
  else
    hints->policy = value->syncPolicy;
  return cudaSuccess;
}

cudaError_t cudaStreamGetAttribute(cudaStream_t stream, cudaStreamAttrID attribute,
                                   cudaStreamAttrValue *value) {
  struct stream_hints *hints;
  TRY(find_hints(stream, &hints));
  REQUIRE_VALID(value && is_stream_attribute(attribute));
  if (attribute == cudaStreamAttributeAccessPolicyWindow)
    value->accessPolicyWindow = hints->window;
  else
    value->syncPolicy = hints->policy;
  return cudaSuccess;
}

cudaError_t cudaStreamCopyAttributes(cudaStream_t to, cudaStream_t from) {
  struct stream_hints *copy, *original;
  TRY(find_hints(to, &copy));
  TRY(find_hints(from, &original));
  *copy = *original;
  return cudaSuccess;
}

cudaError_t cudaCtxResetPersistingL2Cache(void) { return plrt_ready(); }
