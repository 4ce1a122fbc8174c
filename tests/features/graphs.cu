// Graphs, by capture and node by node, and memory pools.
#include "../programs/device/check.h"

#define OK(call) CHECK((call) == cudaSuccess)
#define FAILS(call, error) CHECK((call) == error && cudaGetLastError() == error)
const int COUNT = 64, BYTES = COUNT * sizeof(int);

__global__ void affine(int *to, const int *from, int factor, int offset) {
  to[threadIdx.x] = from[threadIdx.x] * factor + offset;
}

__global__ void is_below(cudaGraphConditionalHandle condition, const int *value, int limit) {
  cudaGraphSetConditional(condition, *value < limit);
}

void tally(void *count) { ++*(int *)count; }

cudaStream_t stream, side;
int *a, *b, *result;

void run(cudaGraphExec_t instance, int expected) {
  OK(cudaGraphLaunch(instance, stream));
  OK(cudaStreamSynchronize(stream));
  EXPECT(result[0] == expected && result[COUNT - 1] == expected, "%d, not %d", result[0], expected);
}

// a = a * factor + 1, beside a second stream that counts the launches.
cudaGraph_t captured(int factor, int *calls) {
  cudaEvent_t fork, join;
  cudaGraph_t graph;
  cudaStreamCaptureStatus status;
  int *scratch;
  OK(cudaEventCreate(&fork));
  OK(cudaEventCreate(&join));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  OK(cudaMallocAsync(&scratch, BYTES, stream));
  OK(cudaEventRecord(fork, stream));
  OK(cudaStreamWaitEvent(side, fork));
  OK(cudaStreamIsCapturing(side, &status));
  CHECK(status == cudaStreamCaptureStatusActive);
  OK(cudaMemsetAsync(b, 0, BYTES, side));
  OK(cudaLaunchHostFunc(side, tally, calls));
  OK(cudaEventRecord(join, side));
  affine<<<1, COUNT, 0, stream>>>(scratch, a, factor, 1);
  OK(cudaStreamWaitEvent(stream, join));
  OK(cudaMemcpyAsync(a, scratch, BYTES, cudaMemcpyDeviceToDevice, stream));
  OK(cudaMemcpyAsync(result, a, BYTES, cudaMemcpyDeviceToHost, stream));
  OK(cudaFreeAsync(scratch, stream));
  OK(cudaEventDestroy(fork));
  OK(cudaEventDestroy(join));
  cudaStream_t unrelated;  // which may get an event's address
  OK(cudaStreamCreate(&unrelated));
  OK(cudaStreamSynchronize(unrelated));
  OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

void check_capture() {
  int calls = 0;
  size_t nodes, edges;
  cudaGraphExec_t instance;
  cudaGraph_t graph = captured(2, &calls);
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  OK(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges));
  CHECK(nodes == 7 && edges == 7 && calls == 0);
  OK(cudaGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  OK(cudaGraphDestroy(graph));
  run(instance, 1);
  run(instance, 3);

  cudaGraphExecUpdateResultInfo outcome;
  OK(cudaGraphExecUpdate(instance, captured(10, &calls), &outcome));
  run(instance, 31);
  CHECK(calls == 3);
  OK(cudaGraphCreate(&graph, 0));
  FAILS(cudaGraphExecUpdate(instance, graph, &outcome), cudaErrorGraphExecUpdateFailure);
  CHECK(outcome.result == cudaGraphExecUpdateErrorTopologyChanged);
  OK(cudaGraphExecDestroy(instance));

  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  FAILS(cudaStreamSynchronize(stream), cudaErrorStreamCaptureUnsupported);
  FAILS(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
}

// The nodes are added in the reverse of the order in which they must run.
void check_nodes() {
  cudaGraph_t graph, outer;
  cudaGraphNode_t chain[3], child;
  int factor = 2, offset = 1;
  void *args[] = {&b, &b, &factor, &offset};
  cudaKernelNodeParams kernel = {(void *)affine, dim3(1), dim3(COUNT), 0, args, nullptr};
  cudaMemsetParams fill = {b, 0, 1000, sizeof(int), COUNT, 1};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemcpyNode1D(&chain[2], graph, nullptr, 0, result, b, BYTES, cudaMemcpyDefault));
  OK(cudaGraphAddKernelNode(&chain[1], graph, nullptr, 0, &kernel));
  OK(cudaGraphAddMemsetNode(&chain[0], graph, nullptr, 0, &fill));
  OK(cudaGraphAddDependencies(graph, chain, chain + 1, nullptr, 2));
  factor = 3;
  cudaGraphExec_t instance, nested;
  OK(cudaGraphInstantiate(&instance, graph));
  run(instance, 2001);
  OK(cudaGraphExecKernelNodeSetParams(instance, chain[1], &kernel));
  run(instance, 3001);
  OK(cudaGraphNodeSetEnabled(instance, chain[0], 0));
  run(instance, 9004);

  OK(cudaGraphCreate(&outer, 0));
  OK(cudaGraphAddChildGraphNode(&child, outer, nullptr, 0, graph));
  cudaGraphInstantiateParams how = {cudaGraphInstantiateFlagUseNodePriority};
  unsigned long long flags;
  OK(cudaGraphInstantiateWithParams(&nested, outer, &how));
  OK(cudaGraphExecGetFlags(nested, &flags));
  CHECK(how.result_out == cudaGraphInstantiateSuccess && flags == how.flags);
  run(nested, 2001);

  // An instance's copy of a child can be changed too.
  cudaGraph_t inner;
  cudaGraphNode_t within;
  OK(cudaGraphChildGraphNodeGetGraph(child, &inner));
  OK(cudaGraphNodeFindInClone(&within, chain[1], inner));
  OK(cudaGraphExecKernelNodeSetParams(nested, within, &kernel));
  run(nested, 3001);
  OK(cudaGraphAddDependencies(graph, chain + 2, chain, nullptr, 1));
  FAILS(cudaGraphInstantiate(&nested, graph), cudaErrorInvalidValue);
}

// Doubles the result until it reaches 100, and does so at least once.
void check_loop() {
  cudaGraph_t graph;
  cudaGraphNode_t loop;
  cudaGraphExec_t instance;
  cudaGraphNodeParams node = {cudaGraphNodeTypeConditional};
  node.conditional.type = cudaGraphCondTypeWhile, node.conditional.size = 1;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphConditionalHandleCreate(&node.conditional.handle, graph, 1,
                                      cudaGraphCondAssignDefault));
  OK(cudaGraphAddNode(&loop, graph, nullptr, nullptr, 0, &node));
  OK(cudaStreamBeginCaptureToGraph(stream, node.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                   cudaStreamCaptureModeGlobal));
  affine<<<1, COUNT, 0, stream>>>(result, result, 2, 0);
  is_below<<<1, 1, 0, stream>>>(node.conditional.handle, result, 100);
  OK(cudaStreamEndCapture(stream, nullptr));
  OK(cudaGraphInstantiate(&instance, graph));
  OK(cudaGraphDestroy(graph));
  result[0] = result[COUNT - 1] = 3;
  run(instance, 192);
  run(instance, 384);
}

int main() {
  cudaMemPool_t pool;
  cudaMemPoolProps properties = {cudaMemAllocationTypePinned};
  properties.location.type = cudaMemLocationTypeDevice;
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamCreate(&side));
  OK(cudaMemPoolCreate(&pool, &properties));
  OK(cudaMallocAsync(&a, BYTES, pool, stream));
  OK(cudaMemsetAsync(a, 0, BYTES, stream));
  OK(cudaMalloc(&b, BYTES));
  OK(cudaMallocHost(&result, BYTES));
  check_capture();
  check_nodes();
  check_loop();
  OK(cudaMemPoolDestroy(pool));
  OK(cudaDeviceReset());
  return finish();
}
