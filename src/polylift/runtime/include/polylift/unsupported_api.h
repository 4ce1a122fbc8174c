/* The ways into the parts of the runtime API that polylift lacks, declared so that a use is an
 * error that names the feature. */
#ifndef POLYLIFT_UNSUPPORTED_API_H
#define POLYLIFT_UNSUPPORTED_API_H

#include "../driver_types.h"

#if defined(__clang__) || __GNUC__ >= 12
#define POLYLIFT_LACKS(feature) __attribute__((unavailable("polylift does not support " feature)))

typedef struct CUuserObject_st *cudaUserObject_t POLYLIFT_LACKS("objects that graphs own");
struct POLYLIFT_LACKS("sharing memory between processes") cudaIpcMemHandle_t {};
typedef struct cudaGraphicsResource *cudaGraphicsResource_t POLYLIFT_LACKS("graphics interop");

#undef POLYLIFT_LACKS
#endif

#endif
