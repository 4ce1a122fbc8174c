/* Instances of graphs: making, updating and launching them. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>

#include "graphs.h"

struct CUgraphExec_st {
  cudaGraph_t graph; /* its own copy */
  unsigned long long flags;
};

static bool is_ready(cudaGraphNode_t node) {
  for (size_t i = 0; i < node->after.count; i++)
    if (!node->after.items[i]->is_marked) return false;
  return !node->is_marked;
}

/* Nodes keep the order in which they were added, as far as the edges allow. False for a cycle. */
static bool put_in_order(cudaGraph_t graph) {
  struct nodes all = graph->nodes, *order = &graph->order;
  if (order->items) return order->count == all.count;
  order->items = plrt_new((all.count + 1) * sizeof *order->items);
  for (size_t before = SIZE_MAX; order->count != before;) {
    before = order->count;
    for (size_t i = 0; i < all.count; i++) {
      cudaGraphNode_t node = all.items[i];
      if (!is_ready(node)) continue;
      for (unsigned k = 0; k < node->content.child_count; k++)
        if (!put_in_order(node->content.children[k])) return false;
      node->is_marked = true;
      order->items[order->count++] = node;
    }
  }
  return order->count == all.count;
}

static void forget(void *record) {
  cudaGraphExec_t instance = record;
  plrt_free_graph(instance->graph);
  free(instance);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *made, cudaGraph_t graph,
                                          unsigned long long flags) {
  TRY(plrt_check_graph(graph));
  REQUIRE_VALID(made && flags < 2 * cudaGraphInstantiateFlagUseNodePriority);
  REQUIRE(!(flags & cudaGraphInstantiateFlagDeviceLaunch), cudaErrorNotSupported);
  cudaGraphExec_t instance = plrt_new(sizeof *instance);
  *instance = (struct CUgraphExec_st){plrt_clone_graph(graph, true), flags};
  if (!put_in_order(instance->graph)) {
    forget(instance);
    return plrt_fail(cudaErrorInvalidValue);
  }
  plrt_keep(GRAPH_INSTANCE, instance, instance, forget);
  *made = instance;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *made, cudaGraph_t graph,
                                 unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(made, graph, flags);
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t *made, cudaGraph_t graph,
                                           cudaGraphInstantiateParams *given) {
  REQUIRE_VALID(given);
  cudaError_t error = cudaGraphInstantiateWithFlags(made, graph, given->flags);
  given->errNode_out = NULL;
  given->result_out = error ? cudaGraphInstantiateError : cudaGraphInstantiateSuccess;
  return error;
}

/* An upload is a step of making it, and no property of the instance. */
cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t instance, unsigned long long *flags) {
  REQUIRE_VALID(plrt_find(GRAPH_INSTANCE, instance) && flags);
  *flags = instance->flags & ~cudaGraphInstantiateFlagUpload;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  REQUIRE_VALID(plrt_drop(GRAPH_INSTANCE, instance));
  forget(instance);
  return cudaSuccess;
}

cudaError_t plrt_find_instance_node(cudaGraphExec_t instance, cudaGraphNode_t original,
                                    cudaGraphNode_t *found) {
  REQUIRE_VALID(plrt_find(GRAPH_INSTANCE, instance));
  REQUIRE_VALID((*found = plrt_copy_in(instance->graph, original)));
  return cudaSuccess;
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t instance, cudaGraphNode_t node,
                                    unsigned enabled) {
  TRY(plrt_find_instance_node(instance, node, &node));
  REQUIRE_VALID(node->content.type <= cudaGraphNodeTypeMemset);
  node->is_disabled = !enabled;
  return cudaSuccess;
}

cudaError_t cudaGraphNodeGetEnabled(cudaGraphExec_t instance, cudaGraphNode_t node,
                                    unsigned *enabled) {
  TRY(plrt_find_instance_node(instance, node, &node));
  REQUIRE_VALID(enabled);
  *enabled = !node->is_disabled;
  return cudaSuccess;
}

/* Nodes are paired in the order in which they were added. */
static cudaGraphExecUpdateResultInfo compare(cudaGraph_t old, cudaGraph_t new) {
  cudaGraphExecUpdateResultInfo found = {cudaGraphExecUpdateErrorTopologyChanged, NULL, NULL};
  if (old->nodes.count != new->nodes.count) return found;
  for (size_t i = 0; i < old->nodes.count; i++) {
    cudaGraphNode_t was = old->nodes.items[i], node = found.errorNode = new->nodes.items[i];
    if (was->after.count != node->after.count) return found;
    for (size_t k = 0; k < was->after.count; k++) {
      if (was->after.items[k]->index == node->after.items[k]->index) continue;
      found.errorFromNode = node->after.items[k];
      return found;
    }
    if (was->content.type != node->content.type)
      return (cudaGraphExecUpdateResultInfo){cudaGraphExecUpdateErrorNodeTypeChanged, node, NULL};
    if (was->content.child_count != node->content.child_count) return found;
    for (unsigned k = 0; k < node->content.child_count; k++)
      if (compare(was->content.children[k], node->content.children[k]).result) return found;
  }
  return (cudaGraphExecUpdateResultInfo){cudaGraphExecUpdateSuccess, NULL, NULL};
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t instance, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo *result) {
  TRY(plrt_check_graph(graph));
  REQUIRE_VALID(plrt_find(GRAPH_INSTANCE, instance) && result);
  *result = compare(instance->graph, graph);
  REQUIRE(!result->result, cudaErrorGraphExecUpdateFailure);
  for (size_t i = 0; i < graph->nodes.count; i++)
    plrt_set_content(instance->graph->nodes.items[i], &graph->nodes.items[i]->content);
  plrt_free_conditions(instance->graph);
  plrt_add_conditions(instance->graph, graph->conditions);
  return cudaSuccess;
}

static cudaError_t run_copy(struct work work, cudaStream_t stream) {
  struct cudaExtent extent = work.copy.extent;
  if (plrt_is_empty(extent)) return cudaSuccess;
  TRY(plrt_plan_copy(&work, work.copy.to, work.copy.from, extent, work.copy.kind));
  return plrt_outcome(this_process()->device->copy(work.copy.to, work.copy.from, extent, stream));
}

/* A device fills only with bytes, so a wider pattern is copied from the host. */
static cudaError_t run_fill(const struct work *work, cudaStream_t stream) {
  struct strided to = work->fill.to;
  struct cudaExtent extent = work->fill.extent;
  unsigned size = work->fill.element_bytes, value = work->fill.value;
  if (!memcmp(&value, (char *)&value + 1, size - 1)) {
    size_t rows = to.slice_pitch ? to.slice_pitch / to.row_pitch : extent.height;
    struct cudaPitchedPtr start = {to.start, to.row_pitch, extent.width, rows};
    return cudaMemset3DAsync(start, (unsigned char)value, extent, stream);
  }
  size_t piece = smaller(extent.width, MB);
  char *pattern = plrt_new(piece);
  for (size_t i = 0; i < piece; i++) pattern[i] = value >> 8 * (i & (size - 1));
  cudaError_t error = cudaSuccess;
  for (size_t row = 0; row < extent.height; row++)
    for (size_t x = 0; x < extent.width && !error; x += piece)
      error = cudaMemcpyAsync(to.start + row * to.row_pitch + x, pattern,
                              smaller(piece, extent.width - x), cudaMemcpyHostToDevice, stream);
  free(pattern);
  return error;
}

/* A GPU's driver reads pageable memory as a copy is submitted, so the function must have run. */
static cudaError_t run_on_host(const struct work *work, cudaStream_t stream) {
  TRY(cudaLaunchHostFunc(stream, work->host.function, work->host.data));
  return this_process()->device->target ? cudaStreamSynchronize(stream) : cudaSuccess;
}

static cudaError_t run_graph(cudaGraph_t graph, cudaStream_t stream);

/* The host decides, so it waits for the kernels that set the condition. */
static cudaError_t run_conditional(const struct content *content, cudaStream_t stream) {
  for (;;) {
    unsigned value;
    TRY(cudaMemcpyAsync(&value, content->condition, sizeof value, cudaMemcpyDeviceToHost, stream));
    TRY(cudaStreamSynchronize(stream));
    unsigned body = content->form == cudaGraphCondTypeSwitch ? value : !value;
    if (body >= content->child_count) return cudaSuccess;
    TRY(run_graph(content->children[body], stream));
    if (content->form != cudaGraphCondTypeWhile) return cudaSuccess;
  }
}

static cudaError_t run_node(const struct content *content, cudaStream_t stream) {
  const struct work *work = &content->work;
  switch (content->type) {
  case cudaGraphNodeTypeKernel:
    return plrt_launch_kernel(work->kernel.stub, work->kernel.shape, work->kernel.args, stream,
                              work->kernel.launch);
  case cudaGraphNodeTypeMemcpy: return run_copy(*work, stream);
  case cudaGraphNodeTypeMemset: return run_fill(work, stream);
  case cudaGraphNodeTypeHost: return run_on_host(work, stream);
  case cudaGraphNodeTypeGraph: return run_graph(content->children[0], stream);
  case cudaGraphNodeTypeConditional: return run_conditional(content, stream);
  case cudaGraphNodeTypeWaitEvent: return cudaStreamWaitEvent(stream, work->event.handle, 0);
  case cudaGraphNodeTypeEventRecord: return cudaEventRecord(work->event.handle, stream);
  default:
    if (content->memory) content->memory->is_live = content->type == cudaGraphNodeTypeMemAlloc;
    return cudaSuccess;
  }
}

static cudaError_t run_graph(cudaGraph_t graph, cudaStream_t stream) {
  REQUIRE_VALID(put_in_order(graph)); /* a child that was replaced has no order yet */
  for (size_t i = 0; i < graph->order.count; i++)
    if (!graph->order.items[i]->is_disabled) TRY(run_node(&graph->order.items[i]->content, stream));
  return cudaSuccess;
}

static cudaError_t reset_conditions(cudaGraph_t graph, cudaStream_t stream) {
  for (const struct condition *each = graph->conditions; each; each = each->next)
    if (each->is_reset)
      TRY(cudaMemcpyAsync(each->memory->start, &each->start, sizeof each->start,
                          cudaMemcpyHostToDevice, stream));
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const struct content *content = &graph->nodes.items[i]->content;
    for (unsigned k = 0; k < content->child_count; k++)
      TRY(reset_conditions(content->children[k], stream));
  }
  return cudaSuccess;
}

cudaError_t cudaGraphUpload(cudaGraphExec_t instance, cudaStream_t stream) {
  TRY(plrt_check_stream(stream));
  REQUIRE_VALID(plrt_find(GRAPH_INSTANCE, instance));
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  cudaError_t result;
  TRY(cudaGraphUpload(instance, stream));
  struct content whole = {
      .type = cudaGraphNodeTypeGraph, .children = &instance->graph, .child_count = 1};
  if (plrt_capture_content(stream, &whole, &result)) return result;
  TRY(reset_conditions(instance->graph, stream));
  return run_graph(instance->graph, stream);
}
