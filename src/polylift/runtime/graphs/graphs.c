/* A graph's structure: making, copying and freeing it, and its edges. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graphs.h"

static void append(struct nodes *list, cudaGraphNode_t node) {
  /* The capacity is the next power of two. */
  if (!(list->count & (list->count - 1)))
    list->items = plrt_resize(list->items, larger(2 * list->count, 1) * sizeof node);
  list->items[list->count++] = node;
}

static bool contains(struct nodes set, cudaGraphNode_t node) {
  for (size_t i = 0; i < set.count; i++)
    if (set.items[i] == node) return true;
  return false;
}

void plrt_include(struct nodes *set, cudaGraphNode_t node) {
  if (!contains(*set, node)) append(set, node);
}

static void exclude(struct nodes *set, cudaGraphNode_t node) {
  size_t kept = 0;
  for (size_t i = 0; i < set->count; i++)
    if (set->items[i] != node) set->items[kept++] = set->items[i];
  set->count = kept;
}

cudaError_t plrt_check_graph(cudaGraph_t graph) {
  REQUIRE_VALID(plrt_find(GRAPH, graph));
  return cudaSuccess;
}

cudaError_t plrt_check_nodes(cudaGraph_t graph, const cudaGraphNode_t *nodes, size_t count) {
  TRY(plrt_check_graph(graph));
  REQUIRE_VALID(nodes || !count);
  for (size_t i = 0; i < count; i++)
    REQUIRE_VALID(plrt_find(GRAPH_NODE, nodes[i]) && nodes[i]->graph == graph);
  return cudaSuccess;
}

static void *copy_data(struct work *work) {
  if (!work->host.bytes) return NULL;
  return work->host.data = memcpy(plrt_new(work->host.bytes), work->host.data, work->host.bytes);
}

/* With no content, the node is empty. */
void plrt_set_content(cudaGraphNode_t node, const struct content *content) {
  struct content own = content ? *content : (struct content){.type = cudaGraphNodeTypeEmpty};
  void *storage = NULL;
  if (own.type == cudaGraphNodeTypeKernel) {
    struct function *function;
    plrt_find_function(own.work.kernel.stub, &function);
    storage = own.work.kernel.args = plrt_copy_arguments(function->kernel, own.work.kernel.args);
  }
  if (own.type == cudaGraphNodeTypeHost) storage = copy_data(&own.work);
  if (own.child_count) storage = own.children = plrt_new(own.child_count * sizeof *own.children);
  for (unsigned i = 0; i < own.child_count; i++)
    own.children[i] = plrt_clone_graph(content->children[i], true);
  if (own.memory) plrt_hold_memory(own.memory);

  for (unsigned i = 0; i < node->content.child_count; i++)
    plrt_free_graph(node->content.children[i]);
  free(node->storage);
  if (node->content.memory) plrt_release_memory(node->content.memory);
  node->content = own;
  node->storage = storage;
}

static cudaGraphNode_t new_node(cudaGraph_t graph, const struct content *content) {
  cudaGraphNode_t node = plrt_new(sizeof *node);
  plrt_set_content(node, content);
  node->graph = graph;
  node->index = graph->nodes.count;
  append(&graph->nodes, node);
  plrt_keep(GRAPH_NODE, node, node, NULL);
  return node;
}

static void free_node(cudaGraphNode_t node) {
  plrt_drop(GRAPH_NODE, node);
  plrt_set_content(node, NULL);
  free(node->after.items);
  free(node);
}

cudaError_t plrt_add_node(cudaGraphNode_t *made, cudaGraph_t graph, const cudaGraphNode_t *after,
                          size_t count, const struct content *content) {
  TRY(plrt_check_nodes(graph, after, count));
  REQUIRE_VALID(made);
  cudaGraphNode_t node = new_node(graph, content);
  for (size_t i = 0; i < count; i++) plrt_include(&node->after, after[i]);
  *made = node;
  return cudaSuccess;
}

static cudaGraph_t new_graph(bool is_owned) {
  cudaGraph_t graph = plrt_new(sizeof *graph);
  graph->is_owned = is_owned;
  plrt_keep(GRAPH, graph, graph, is_owned ? NULL : plrt_free_graph);
  return graph;
}

void plrt_add_conditions(cudaGraph_t graph, const struct condition *first) {
  for (const struct condition *each = first; each; each = each->next) {
    struct condition *copy = plrt_new(sizeof *copy);
    *copy = (struct condition){graph->conditions, each->memory, each->start, each->is_reset};
    plrt_hold_memory(each->memory);
    graph->conditions = copy;
  }
}

void plrt_free_conditions(cudaGraph_t graph) {
  for (struct condition *each; (each = graph->conditions); free(each)) {
    graph->conditions = each->next;
    plrt_release_memory(each->memory);
  }
}

cudaGraph_t plrt_clone_graph(cudaGraph_t graph, bool is_owned) {
  cudaGraph_t clone = new_graph(is_owned);
  plrt_add_conditions(clone, graph->conditions);
  struct nodes all = graph->nodes;
  for (size_t i = 0; i < all.count; i++) {
    cudaGraphNode_t copy = new_node(clone, &all.items[i]->content);
    copy->original = all.items[i];
    copy->is_disabled = all.items[i]->is_disabled;
  }
  for (size_t i = 0; i < all.count; i++) {
    struct nodes after = all.items[i]->after;
    for (size_t k = 0; k < after.count; k++)
      append(&clone->nodes.items[i]->after, clone->nodes.items[after.items[k]->index]);
  }
  return clone;
}

void plrt_free_graph(void *record) {
  cudaGraph_t graph = record;
  plrt_drop(GRAPH, graph);
  plrt_end_captures(graph);
  for (size_t i = 0; i < graph->nodes.count; i++) free_node(graph->nodes.items[i]);
  plrt_free_conditions(graph);
  free(graph->nodes.items);
  free(graph->order.items);
  free(graph);
}

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags) {
  TRY(plrt_ready());
  REQUIRE_VALID(graph && !flags);
  *graph = new_graph(false);
  return cudaSuccess;
}

cudaError_t cudaGraphClone(cudaGraph_t *clone, cudaGraph_t graph) {
  TRY(plrt_check_graph(graph));
  REQUIRE_VALID(clone);
  *clone = plrt_clone_graph(graph, false);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  TRY(plrt_check_graph(graph));
  REQUIRE_VALID(!graph->is_owned);
  plrt_free_graph(graph);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t node) {
  REQUIRE_VALID(plrt_find(GRAPH_NODE, node));
  struct nodes *all = &node->graph->nodes;
  exclude(all, node);
  for (size_t i = 0; i < all->count; i++) {
    all->items[i]->index = i;
    exclude(&all->items[i]->after, node);
  }
  free_node(node);
  return cudaSuccess;
}

cudaGraphNode_t plrt_copy_in(cudaGraph_t clone, cudaGraphNode_t original) {
  for (size_t i = 0; original && i < clone->nodes.count; i++) {
    cudaGraphNode_t node = clone->nodes.items[i], inner;
    if (node->original == original) return node;
    for (unsigned k = 0; k < node->content.child_count; k++)
      if ((inner = plrt_copy_in(node->content.children[k], original))) return inner;
  }
  return NULL;
}

cudaError_t cudaGraphNodeFindInClone(cudaGraphNode_t *found, cudaGraphNode_t node,
                                     cudaGraph_t clone) {
  TRY(plrt_check_graph(clone));
  REQUIRE_VALID(found && (node = plrt_copy_in(clone, node)));
  *found = node;
  return cudaSuccess;
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                     const cudaGraphNode_t *to, size_t count) {
  TRY(plrt_check_nodes(graph, from, count));
  TRY(plrt_check_nodes(graph, to, count));
  for (size_t i = 0; i < count; i++)
    REQUIRE_VALID(from[i] != to[i] && !contains(to[i]->after, from[i]));
  for (size_t i = 0; i < count; i++) plrt_include(&to[i]->after, from[i]);
  return cudaSuccess;
}

cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                        const cudaGraphNode_t *to, size_t count) {
  TRY(plrt_check_nodes(graph, from, count));
  TRY(plrt_check_nodes(graph, to, count));
  for (size_t i = 0; i < count; i++) REQUIRE_VALID(contains(to[i]->after, from[i]));
  for (size_t i = 0; i < count; i++) exclude(&to[i]->after, from[i]);
  return cudaSuccess;
}

/* With no array, gives the count. Otherwise `count` is the array's room, and then what it holds. */
static cudaError_t answer(struct nodes list, cudaGraphNode_t *array, size_t *count) {
  REQUIRE_VALID(count);
  for (size_t i = 0; array && i < *count; i++) array[i] = i < list.count ? list.items[i] : NULL;
  *count = array ? smaller(*count, list.count) : list.count;
  return cudaSuccess;
}

static cudaError_t answer_and_free(struct nodes list, cudaGraphNode_t *array, size_t *count) {
  cudaError_t error = answer(list, array, count);
  free(list.items);
  return error;
}

/* The nodes that come right after `node`, or after none if it is null. */
static struct nodes followers(cudaGraph_t graph, cudaGraphNode_t node) {
  struct nodes found = {0};
  for (size_t i = 0; i < graph->nodes.count; i++) {
    cudaGraphNode_t each = graph->nodes.items[i];
    if (node ? contains(each->after, node) : !each->after.count) append(&found, each);
  }
  return found;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
  TRY(plrt_check_graph(graph));
  return answer(graph->nodes, nodes, count);
}

cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count) {
  TRY(plrt_check_graph(graph));
  return answer_and_free(followers(graph, NULL), nodes, count);
}

cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t *nodes,
                                         size_t *count) {
  REQUIRE_VALID(plrt_find(GRAPH_NODE, node));
  return answer(node->after, nodes, count);
}

cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t *nodes,
                                           size_t *count) {
  REQUIRE_VALID(plrt_find(GRAPH_NODE, node));
  return answer_and_free(followers(node->graph, node), nodes, count);
}

cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to,
                              size_t *count) {
  TRY(plrt_check_graph(graph));
  REQUIRE_VALID(count && !from == !to);
  struct nodes starts = {0}, ends = {0};
  for (size_t i = 0; i < graph->nodes.count; i++) {
    cudaGraphNode_t node = graph->nodes.items[i];
    for (size_t k = 0; k < node->after.count; k++) {
      append(&starts, node->after.items[k]);
      append(&ends, node);
    }
  }
  answer_and_free(starts, from, &(size_t){*count});
  return answer_and_free(ends, to, count);
}

cudaError_t cudaGraphDebugDotPrint(cudaGraph_t graph, const char *path, unsigned flags) {
  static const char *const names[cudaGraphNodeTypeCount] = {
      [cudaGraphNodeTypeKernel] = "kernel",     [cudaGraphNodeTypeMemcpy] = "copy",
      [cudaGraphNodeTypeMemset] = "memset",     [cudaGraphNodeTypeHost] = "host function",
      [cudaGraphNodeTypeGraph] = "graph",       [cudaGraphNodeTypeEmpty] = "empty",
      [cudaGraphNodeTypeWaitEvent] = "wait",    [cudaGraphNodeTypeEventRecord] = "record",
      [cudaGraphNodeTypeMemAlloc] = "allocate", [cudaGraphNodeTypeMemFree] = "free",
      [cudaGraphNodeTypeConditional] = "conditional",
  };
  (void)flags;
  TRY(plrt_check_graph(graph));
  REQUIRE_VALID(path);
  FILE *file = fopen(path, "w");
  REQUIRE(file, cudaErrorOperatingSystem);
  fputs("digraph {\n", file);
  for (size_t i = 0; i < graph->nodes.count; i++) {
    cudaGraphNode_t node = graph->nodes.items[i];
    const char *label = names[node->content.type];
    struct function *function;
    if (node->content.type == cudaGraphNodeTypeKernel &&
        !plrt_find_function(node->content.work.kernel.stub, &function))
      label = function->kernel->symbol;
    fprintf(file, "  %zu [label=\"%s\"];\n", i, label);
    for (size_t k = 0; k < node->after.count; k++)
      fprintf(file, "  %zu -> %zu;\n", node->after.items[k]->index, i);
  }
  fputs("}\n", file);
  REQUIRE(!fclose(file), cudaErrorOperatingSystem);
  return cudaSuccess;
}
