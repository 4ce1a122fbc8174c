/* What the files of graphs ask of each other.
 *
 * A graph is the runtime's own on every target. Launching one submits its nodes to the stream, one
 * after another, in an order that its edges allow. As in CUDA, only one thread at a time may use a
 * graph.
 */
#ifndef POLYLIFT_RUNTIME_GRAPHS_H
#define POLYLIFT_RUNTIME_GRAPHS_H

#include "../api.h"

#pragma GCC visibility push(hidden)

struct nodes {
  cudaGraphNode_t *items;
  size_t count;
};

/* What a node does. A node's own content has its own copy of what it points at. */
struct content {
  enum cudaGraphNodeType type;
  struct work work;
  struct cudaMemcpy3DParms box; /* a copy as the program sees it */
  cudaGraph_t *children; /* one, or the bodies of a conditional node */
  unsigned child_count;
  const unsigned *condition; /* in device memory */
  enum cudaGraphConditionalNodeType form;
  struct graph_memory *memory;
};

struct CUgraphNode_st {
  cudaGraph_t graph;
  size_t index;
  const void *original; /* in a clone */
  struct nodes after;
  struct content content;
  void *storage; /* of the content's arguments */
  bool is_disabled, is_marked;
};

/* A value that kernels set and conditional nodes test. */
struct condition {
  struct condition *next;
  struct graph_memory *memory;
  unsigned start;
  bool is_reset; /* to `start`, by each launch */
};

struct CUgraph_st {
  struct nodes nodes;
  struct condition *conditions;
  struct nodes order; /* of an instance's */
  bool is_owned;      /* by a node or an instance, and not by the program */
};

/* An allocation that nodes make and free. It keeps its address for as long as any of them exists.
 */
struct graph_memory {
  struct graph_memory *next;
  void *start;
  size_t bytes, users;
  bool is_live; /* a launch has made it, and nothing has freed it */
};

struct graphs {
  pthread_mutex_t lock; /* recursive; taken before the process's */
  struct member *members;
  struct graph_memory *memory;
  uint64_t memory_bytes, most_memory_bytes;
  unsigned long long captures_begun;
};

/* graphs.c */
void plrt_include(struct nodes *set, cudaGraphNode_t node);
cudaError_t plrt_check_graph(cudaGraph_t graph);
cudaError_t plrt_check_nodes(cudaGraph_t graph, const cudaGraphNode_t *nodes, size_t count);
cudaError_t plrt_add_node(cudaGraphNode_t *made, cudaGraph_t graph, const cudaGraphNode_t *after,
                          size_t count, const struct content *content);
void plrt_set_content(cudaGraphNode_t node, const struct content *content);
cudaGraph_t plrt_clone_graph(cudaGraph_t graph, bool is_owned);
/* The copy of a node, in the clone or in a graph within it; or null. */
cudaGraphNode_t plrt_copy_in(cudaGraph_t clone, cudaGraphNode_t original);
/* Adds copies of these to the graph's own. */
void plrt_add_conditions(cudaGraph_t graph, const struct condition *first);
void plrt_free_conditions(cudaGraph_t graph);
void plrt_free_graph(void *graph);

/* nodes.c */
struct content plrt_content_of(const struct work *work);

/* memory_nodes.c. Each plan leaves a use of the memory, which plrt_release_memory ends. */
cudaError_t plrt_plan_allocation(struct content *content, size_t bytes);
cudaError_t plrt_plan_release(struct content *content, void *start);
struct graph_memory *plrt_find_memory(void *start); /* needs the lock */
void plrt_hold_memory(struct graph_memory *memory);
void plrt_release_memory(struct graph_memory *memory);

/* instances.c */
cudaError_t plrt_find_instance_node(cudaGraphExec_t instance, cudaGraphNode_t original,
                                    cudaGraphNode_t *found);

/* capture.c */
struct graphs *plrt_lock_graphs(void);
void plrt_unlock_graphs(void);
void plrt_end_captures(cudaGraph_t graph);
/* As plrt_captured, for any content. */
bool plrt_capture_content(cudaStream_t stream, const struct content *content, cudaError_t *result);

#pragma GCC visibility pop

#endif
