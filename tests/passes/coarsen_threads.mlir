// PASSES: coarsen-threads{factor=2}

// The copies lie a launched block apart, share the load of %w, and meet the barrier once.
// CHECK-LABEL: func.func @interleaved(
// CHECK-LABEL: func.func @interleaved__coarse(
// CHECK-SAME: polylift.thread_factors = [2 : i64, 1 : i64, 1 : i64]
// CHECK: %[[T:[\w]+]] = "polylift.launch_value"() <{kind = "thread"
// CHECK: %[[SIZE:[\w]+]] = "polylift.launch_value"() <{kind = "block_size"
// CHECK: arith.addi %[[T]], %[[SIZE]]
// CHECK: llvm.load
// CHECK-NEXT: llvm.load
// CHECK-NEXT: llvm.load %w
// CHECK-NEXT: "polygeist.barrier"
// CHECK-NEXT: arith.addi
// CHECK-NEXT: arith.addi
// CHECK-NEXT: llvm.store
// CHECK-NEXT: llvm.store
// CHECK-NEXT: func.return
func.func @interleaved(%p: !llvm.ptr, %w: !llvm.ptr) attributes {polylift.kernel = "interleaved"} {
  %t = "polylift.launch_value"() <{kind = "thread", axis = 0 : i64}> : () -> i32
  %wide = arith.extui %t : i32 to i64
  %own = llvm.getelementptr %p[%wide] : (!llvm.ptr, i64) -> !llvm.ptr, i32
  %x = llvm.load %own : !llvm.ptr -> i32
  %y = llvm.load %w : !llvm.ptr -> i32
  "polygeist.barrier"() : () -> ()
  %sum = arith.addi %x, %y : i32
  llvm.store %sum, %own : i32, !llvm.ptr
  func.return
}

// The thread goes to the barrier if either copy does.
// CHECK-LABEL: func.func @returns_early__coarse(
// CHECK: %[[A:[\w]+]] = arith.cmpi
// CHECK: %[[B:[\w]+]] = arith.cmpi
// CHECK: %[[ANY:[\w]+]] = arith.ori %[[A]], %[[B]]
// CHECK: scf.if %[[ANY]]
// CHECK: "polygeist.barrier"
// CHECK-NOT: "polygeist.barrier"
// CHECK: scf.if %[[A]]
// CHECK-NEXT: llvm.store
// CHECK: scf.if %[[B]]
// CHECK-NEXT: llvm.store
func.func @returns_early(%p: !llvm.ptr, %n: i32) attributes {polylift.kernel = "returns_early"} {
  %t = "polylift.launch_value"() <{kind = "thread", axis = 0 : i64}> : () -> i32
  %inside = arith.cmpi slt, %t, %n : i32
  scf.if %inside {
    "polygeist.barrier"() : () -> ()
    llvm.store %t, %p : i32, !llvm.ptr
  }
  func.return
}

// CHECK-LABEL: func.func @lanes__coarse(
// CHECK-SAME: polylift.whole_warps
func.func @lanes(%p: !llvm.ptr) attributes {polylift.kernel = "lanes"} {
  %lane = "polylift.lane_id"() : () -> i32
  llvm.store %lane, %p : i32, !llvm.ptr
  func.return
}
