/* cuFFT on FFTW, which is opened on first use. The pool shares out the transforms of a batch. */
#define _GNU_SOURCE
#include <cufftXt.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "../library.h"

enum { REAL_INPUT = 0x2, REAL_OUTPUT = 0x4, DOUBLE = 0x40 }; /* bits of a cufftType */
enum { FFTW_PRESERVE_INPUT = 1 << 4, FFTW_ESTIMATE = 1 << 6 };
enum { IN, OUT };
/* An FFTW plan serves arrays of one alignment, and a batch's members repeat theirs this often. */
enum { FFTW_ALIGNMENT = 16, PERIOD = 4 };

struct axis {
  ptrdiff_t size, strides[2];
};

struct fftw {
  void *(*both_complex)(int, const struct axis *, int, const struct axis *, void *, void *, int,
                        unsigned);
  void *(*real[2])(int, const struct axis *, int, const struct axis *, void *, void *, unsigned);
  void (*execute[3])(void *plan, void *in, void *out); /* real input, real output, neither */
  void (*destroy)(void *plan);
};

struct plan {
  cufftType type; /* 0 until it is made */
  int rank, sizes[3], batch;
  bool is_advanced;
  int embedding[2][3], stride[2], distance[2];
  cudaStream_t stream;
  struct polylift_fft_callback callbacks[2];
  unsigned situation; /* that `made` is for; 0 for none */
  void *made[PERIOD];
};

struct ffts {
  pthread_mutex_t lock; /* FFTW's planner needs one too */
  struct fftw libraries[2];
  struct plan **plans; /* by handle, less one */
  int count;
};

static struct ffts *lock_ffts(void) {
  struct process *process = this_process();
  pthread_mutex_lock(&process->lock);
  if (!process->ffts) pthread_mutex_init(&(process->ffts = plrt_new(sizeof(struct ffts)))->lock, 0);
  pthread_mutex_unlock(&process->lock);
  pthread_mutex_lock(&process->ffts->lock);
  return process->ffts;
}

static const struct fftw *open_fftw(struct ffts *ffts, bool is_double) {
  struct fftw *fftw = &ffts->libraries[is_double];
  if (fftw->destroy) return fftw;
  const char *file = is_double ? "libfftw3.so.3" : "libfftw3f.so.3";
  void *library = dlopen(file, RTLD_NOW);
  if (!library)
    plrt_fatal("cuFFT needs %s: apt install libfftw3-single3 libfftw3-double3", file);
#define FIND(name) dlsym(library, is_double ? "fftw_" name : "fftwf_" name)
  *fftw = (struct fftw){FIND("plan_guru64_dft"),
                        {FIND("plan_guru64_dft_r2c"), FIND("plan_guru64_dft_c2r")},
                        {FIND("execute_dft_r2c"), FIND("execute_dft_c2r"), FIND("execute_dft")},
                        FIND("destroy_plan")};
  return fftw;
}

static struct plan *find(cufftHandle handle) {
  struct ffts *ffts = lock_ffts();
  struct plan *plan = handle > 0 && handle <= ffts->count ? ffts->plans[handle - 1] : NULL;
  pthread_mutex_unlock(&ffts->lock);
  return plan;
}

static void forget_made(struct ffts *ffts, struct plan *plan) {
  for (int i = 0; i < PERIOD; plan->made[i++] = NULL)
    if (plan->made[i]) open_fftw(ffts, plan->type & DOUBLE)->destroy(plan->made[i]);
  plan->situation = 0;
}

static bool is_real(cufftType type, int side) { return type & (side ? REAL_OUTPUT : REAL_INPUT); }

static size_t element_bytes(cufftType type, int side) {
  return (type & DOUBLE ? sizeof(double) : sizeof(float)) * (is_real(type, side) ? 1 : 2);
}

/* Half of a real signal's spectrum is left out. In place, the signal's rows are padded to match. */
static struct polylift_fft_layout layout_of(const struct plan *plan, int side, bool in_place) {
  struct polylift_fft_layout layout = {{plan->batch, 1, 1, 1}, {0}};
  size_t stride = plan->is_advanced ? plan->stride[side] : 1;
  for (int axis = plan->rank - 1, at = 3; axis >= 0; axis--, at--) {
    size_t size = plan->sizes[axis], half = size / 2 + 1;
    if (at == 3 && is_real(plan->type, !side)) size = half;
    size_t room = at == 3 && in_place && is_real(plan->type, side) ? 2 * half : size;
    layout.sizes[at] = size;
    layout.strides[at] = stride;
    stride *= plan->is_advanced ? (size_t)plan->embedding[side][axis] : room;
  }
  layout.strides[0] = plan->is_advanced ? (size_t)plan->distance[side] : stride;
  return layout;
}

struct batch {
  const struct plan *plan;
  void (*execute)(void *plan, void *in, void *out);
  char *arrays[2];
  size_t distances[2]; /* in bytes */
};

static char *member(const struct batch *batch, int side, size_t index) {
  return batch->arrays[side] + index * batch->distances[side];
}

static void run_members(void *context, uint64_t first, uint64_t end) {
  const struct batch *batch = context;
  for (uint64_t i = first; i < end; i++)
    batch->execute(batch->plan->made[i % PERIOD], member(batch, IN, i), member(batch, OUT, i));
}

/* Estimating reads neither array. */
static bool prepare(struct plan *plan, struct batch *batch,
                    const struct polylift_fft_layout layouts[2], int sign, bool in_place) {
  uintptr_t in = (uintptr_t)batch->arrays[IN], out = (uintptr_t)batch->arrays[OUT];
  unsigned situation = 1 | (sign > 0) << 1 | in_place << 2 | (in == out) << 3 |
                       in % FFTW_ALIGNMENT << 4 | out % FFTW_ALIGNMENT << 8;
  int kind = is_real(plan->type, IN) ? IN : is_real(plan->type, OUT) ? OUT : 2;
  struct ffts *ffts = lock_ffts();
  const struct fftw *fftw = open_fftw(ffts, plan->type & DOUBLE);
  batch->execute = fftw->execute[kind];
  if (situation != plan->situation) {
    forget_made(ffts, plan);
    plan->situation = situation;
    struct axis axes[3];
    for (int axis = 0, at = 4 - plan->rank; at < 4; axis++, at++)
      axes[axis] =
          (struct axis){plan->sizes[axis], {layouts[IN].strides[at], layouts[OUT].strides[at]}};
    unsigned flags = FFTW_ESTIMATE | (plan->rank == 1 && in != out ? FFTW_PRESERVE_INPUT : 0);
    for (int i = 0; i < PERIOD && i < plan->batch; i++) {
      char *from = member(batch, IN, i), *to = member(batch, OUT, i);
      plan->made[i] =
          kind == 2 ? fftw->both_complex(plan->rank, axes, 0, NULL, from, to, sign, flags)
                    : fftw->real[kind](plan->rank, axes, 0, NULL, from, to, flags);
      if (!plan->made[i]) plan->situation = 0;
    }
  }
  pthread_mutex_unlock(&ffts->lock);
  return plan->situation;
}

struct transform {
  cufftHandle handle;
  void *in, *out;
  int sign;
  bool failed;
};

static void run_transform(void *record) {
  struct transform *transform = record;
  struct plan *plan = find(transform->handle);
  if (!plan) plrt_fatal("a graph uses a cuFFT plan that has been destroyed");
  cufftType type = plan->type;
  void *in = transform->in, *out = transform->out;
  struct batch batch = {plan, NULL, {in, out}, {0}};
  struct polylift_fft_layout layouts[2];
  void *copies[2] = {NULL, NULL};
  bool ready = true;
  for (int side = IN; side <= OUT; side++) {
    const struct polylift_fft_layout *layout = &layouts[side];
    layouts[side] = layout_of(plan, side, in == out);
    batch.distances[side] = layout->strides[0] * element_bytes(type, side);
    if (!plan->callbacks[side].launch) continue;
    size_t span = 1;
    for (int axis = 0; axis < 4; axis++) span += (layout->sizes[axis] - 1) * layout->strides[axis];
    ready &= !cudaMallocAsync(&copies[side], span * element_bytes(type, side), NULL);
    batch.arrays[side] = copies[side];
  }
  if ((ready = ready && prepare(plan, &batch, layouts, transform->sign, in == out))) {
    const struct polylift_fft_callback *calls = plan->callbacks;
    uint64_t elements = layouts[IN].sizes[1] * layouts[IN].sizes[2] * layouts[IN].sizes[3];
    if (copies[IN]) calls[IN].launch(calls[IN], layouts[IN], in, copies[IN]);
    plrt_pool_run(&(struct job){.run = run_members,
                                .context = &batch,
                                .kind = (uintptr_t)plan,
                                .items = plan->batch,
                                .item_cycles = smaller(4 * elements, UINT32_MAX)});
    if (copies[OUT]) calls[OUT].launch(calls[OUT], layouts[OUT], out, copies[OUT]);
  }
  for (int side = IN; side <= OUT; side++)
    if (copies[side]) cudaFreeAsync(copies[side], NULL);
  transform->failed = !ready;
}

static cufftResult execute(cufftHandle handle, cufftType type, void *in, void *out, int sign) {
  struct plan *plan = find(handle);
  if (!plan || !plan->type) return CUFFT_INVALID_PLAN;
  if (plan->type != type || !in || !out || abs(sign) != 1) return CUFFT_INVALID_VALUE;
  struct transform transform = {handle, in, out, sign, false};
  bool refused = run_in_stream(plan->stream, run_transform, &transform, sizeof transform);
  return refused || transform.failed ? CUFFT_EXEC_FAILED : CUFFT_SUCCESS;
}

cufftResult cufftCreate(cufftHandle *handle) {
  require_cpu("cuFFT");
  if (!handle) return CUFFT_INVALID_VALUE;
  struct ffts *ffts = lock_ffts();
  int slot = 0;
  while (slot < ffts->count && ffts->plans[slot]) slot++;
  if (slot == ffts->count) ffts->plans = plrt_resize(ffts->plans, ++ffts->count * sizeof(void *));
  ffts->plans[slot] = plrt_new(sizeof(struct plan));
  pthread_mutex_unlock(&ffts->lock);
  *handle = slot + 1;
  return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle handle) {
  struct plan *plan = find(handle);
  if (!plan) return CUFFT_INVALID_PLAN;
  struct ffts *ffts = lock_ffts();
  forget_made(ffts, plan);
  ffts->plans[handle - 1] = NULL;
  pthread_mutex_unlock(&ffts->lock);
  free(plan);
  return CUFFT_SUCCESS;
}

#define SHAPE                                                                                  \
  int rank, int *n, int *inembed, int istride, int idist, int *onembed, int ostride, int odist, \
      cufftType type, int batch
#define SAME_SHAPE rank, n, inembed, istride, idist, onembed, ostride, odist, type, batch

/* No plan needs a work area. */
static cufftResult describe(struct plan *plan, SHAPE, size_t *work) {
  cufftType single = type & ~DOUBLE;
  if (single != CUFFT_C2C && single != CUFFT_R2C && single != CUFFT_C2R) return CUFFT_INVALID_TYPE;
  if (!n) return CUFFT_INVALID_VALUE;
  if (rank < 1 || rank > 3 || batch < 1) return CUFFT_INVALID_SIZE;
  struct plan made = {.type = type, .rank = rank, .batch = batch, .is_advanced = inembed && onembed,
                      .stride = {istride, ostride}, .distance = {idist, odist}};
  if (made.is_advanced && (istride < 1 || ostride < 1 || idist < 0 || odist < 0))
    return CUFFT_INVALID_VALUE;
  for (int axis = 0; axis < rank; axis++) {
    if ((made.sizes[axis] = n[axis]) < 1) return CUFFT_INVALID_SIZE;
    if (!made.is_advanced) continue;
    made.embedding[IN][axis] = inembed[axis];
    made.embedding[OUT][axis] = onembed[axis];
  }
  made.stream = plan->stream;
  *plan = made;
  if (work) *work = 0;
  return CUFFT_SUCCESS;
}

cufftResult cufftMakePlanMany(cufftHandle handle, SHAPE, size_t *work) {
  struct plan *plan = find(handle);
  return !plan || plan->type ? CUFFT_INVALID_PLAN : describe(plan, SAME_SHAPE, work);
}

cufftResult cufftEstimateMany(SHAPE, size_t *work) {
  return describe(&(struct plan){0}, SAME_SHAPE, work);
}

cufftResult cufftGetSizeMany(cufftHandle handle, SHAPE, size_t *work) {
  return find(handle) ? cufftEstimateMany(SAME_SHAPE, work) : CUFFT_INVALID_PLAN;
}

cufftResult cufftPlanMany(cufftHandle *handle, SHAPE) {
  cufftResult result = cufftCreate(handle);
  if (result) return result;
  result = cufftMakePlanMany(*handle, SAME_SHAPE, NULL);
  if (result) cufftDestroy(*handle);
  return result;
}

/* The calls for packed arrays of one rank. The last arguments are their parameters. */
#define PACKED(rank, sizes, batch, ...)                                               \
  cufftResult cufftPlan##rank##d(cufftHandle *plan, __VA_ARGS__) {                    \
    return cufftPlanMany(plan, PACKED_SHAPE(rank, sizes, batch));                     \
  }                                                                                   \
  cufftResult cufftMakePlan##rank##d(cufftHandle plan, __VA_ARGS__, size_t *work) {   \
    return cufftMakePlanMany(plan, PACKED_SHAPE(rank, sizes, batch), work);           \
  }                                                                                   \
  cufftResult cufftGetSize##rank##d(cufftHandle plan, __VA_ARGS__, size_t *work) {    \
    return cufftGetSizeMany(plan, PACKED_SHAPE(rank, sizes, batch), work);            \
  }                                                                                   \
  cufftResult cufftEstimate##rank##d(__VA_ARGS__, size_t *work) {                     \
    return cufftEstimateMany(PACKED_SHAPE(rank, sizes, batch), work);                 \
  }
#define PACKED_SHAPE(rank, sizes, batch) rank, sizes, NULL, 1, 0, NULL, 1, 0, type, batch

PACKED(1, &nx, batch, int nx, cufftType type, int batch)
PACKED(2, ((int[]){nx, ny}), 1, int nx, int ny, cufftType type)
PACKED(3, ((int[]){nx, ny, nz}), 1, int nx, int ny, int nz, cufftType type)

cufftResult cufftExecC2C(cufftHandle plan, cufftComplex *in, cufftComplex *out, int direction) {
  return execute(plan, CUFFT_C2C, in, out, direction);
}
cufftResult cufftExecR2C(cufftHandle plan, cufftReal *in, cufftComplex *out) {
  return execute(plan, CUFFT_R2C, in, out, CUFFT_FORWARD);
}
cufftResult cufftExecC2R(cufftHandle plan, cufftComplex *in, cufftReal *out) {
  return execute(plan, CUFFT_C2R, in, out, CUFFT_INVERSE);
}
cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex *in, cufftDoubleComplex *out,
                         int direction) {
  return execute(plan, CUFFT_Z2Z, in, out, direction);
}
cufftResult cufftExecD2Z(cufftHandle plan, cufftDoubleReal *in, cufftDoubleComplex *out) {
  return execute(plan, CUFFT_D2Z, in, out, CUFFT_FORWARD);
}
cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex *in, cufftDoubleReal *out) {
  return execute(plan, CUFFT_Z2D, in, out, CUFFT_INVERSE);
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  struct plan *plan = find(handle);
  if (plan) plan->stream = stream;
  return plan ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
}

cufftResult cufftGetVersion(int *version) {
  if (version) *version = CUFFT_VERSION;
  return version ? CUFFT_SUCCESS : CUFFT_INVALID_VALUE;
}

cufftResult cufftGetSize(cufftHandle plan, size_t *work) {
  if (work) *work = 0;
  return find(plan) ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
}
cufftResult cufftSetAutoAllocation(cufftHandle plan, int enabled) {
  return (void)enabled, cufftGetSize(plan, NULL);
}
cufftResult cufftSetWorkArea(cufftHandle plan, void *area) {
  return (void)area, cufftGetSize(plan, NULL);
}

cufftResult polylift_fft_set_callback(cufftHandle handle, cufftXtCallbackType type,
                                      struct polylift_fft_callback callback) {
  struct plan *plan = find(handle);
  if (!plan || !plan->type) return CUFFT_INVALID_PLAN;
  int side = type >= CUFFT_CB_ST_COMPLEX;
  unsigned expected = side * CUFFT_CB_ST_COMPLEX + is_real(plan->type, side) * CUFFT_CB_LD_REAL +
                      (plan->type & DOUBLE ? CUFFT_CB_LD_COMPLEX_DOUBLE : 0);
  if (type != expected) return CUFFT_INVALID_TYPE;
  plan->callbacks[side] = callback;
  return CUFFT_SUCCESS;
}

cufftResult cufftXtClearCallback(cufftHandle plan, cufftXtCallbackType type) {
  return polylift_fft_set_callback(plan, type, (struct polylift_fft_callback){0});
}
