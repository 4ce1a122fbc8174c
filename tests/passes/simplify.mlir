// PASSES: simplify

// CHECK-LABEL: @shares_and_forwards
// CHECK:      %[[SUM:.*]] = arith.addi %x, %y
// CHECK-NEXT: llvm.store %[[SUM]], %p
// CHECK-NEXT: %[[SQUARE:.*]] = arith.muli %[[SUM]], %[[SUM]]
// CHECK-NEXT: return %[[SQUARE]]
func.func @shares_and_forwards(%p: !llvm.ptr, %x: i32, %y: i32) -> i32 {
  %a = arith.addi %x, %y : i32
  llvm.store %a, %p : i32, !llvm.ptr
  %b = arith.addi %x, %y : i32
  %c = llvm.load %p : !llvm.ptr -> i32
  %d = arith.muli %b, %c : i32
  return %d : i32
}

// CHECK-LABEL: @reloads_after_a_store_that_may_overlap
// CHECK:      llvm.store %x, %q
// CHECK-NEXT: llvm.load %p
func.func @reloads_after_a_store_that_may_overlap(%p: !llvm.ptr, %q: !llvm.ptr, %x: i32) -> i32 {
  llvm.store %x, %p : i32, !llvm.ptr
  llvm.store %x, %q : i32, !llvm.ptr
  %c = llvm.load %p : !llvm.ptr -> i32
  return %c : i32
}

// CHECK-LABEL: @hoists_arithmetic_but_no_load
// CHECK:      arith.muli %n, %n
// CHECK-NEXT: scf.for
// CHECK-NEXT: llvm.load
func.func @hoists_arithmetic_but_no_load(%p: !llvm.ptr, %n: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %r = scf.for %i = %zero to %n step %one iter_args(%sum = %zero) -> (i32) : i32 {
    %square = arith.muli %n, %n : i32
    %v = llvm.load %p : !llvm.ptr -> i32
    %w = arith.addi %v, %square : i32
    %next = arith.addi %sum, %w : i32
    scf.yield %next : i32
  }
  return %r : i32
}

// CHECK-LABEL: @leaves_division_by_zero_to_the_target
// CHECK: arith.div
func.func @leaves_division_by_zero_to_the_target() -> i32 {
  %zero = arith.constant 0 : i32
  %seven = arith.constant 7 : i32
  %q = arith.divsi %seven, %zero : i32
  return %q : i32
}
