// PASSES: merge-sides

// CHECK-LABEL: @same_places
// CHECK: llvm.load %p
// CHECK-NOT: scf.if
// CHECK: %[[VALUE:.*]] = arith.select %c
// CHECK-NEXT: llvm.store %[[VALUE]], %q
func.func @same_places(%c: i1, %p: !llvm.ptr, %q: !llvm.ptr) {
  scf.if %c {
    %x = llvm.load %p : !llvm.ptr -> i32
    llvm.store %x, %q : i32, !llvm.ptr
  } else {
    %x = llvm.load %p : !llvm.ptr -> i32
    %y = arith.addi %x, %x : i32
    llvm.store %y, %q : i32, !llvm.ptr
  }
  return
}

// One side reads after a store that may change what it reads.
// CHECK-LABEL: @other_order
// CHECK-NEXT: scf.if
// CHECK-NEXT: llvm.store %v, %q
// CHECK-NEXT: llvm.load %p
// CHECK: else
// CHECK-NEXT: llvm.load %p
// CHECK-NEXT: llvm.store %v, %q
func.func @other_order(%c: i1, %p: !llvm.ptr, %q: !llvm.ptr, %v: i32) -> i32 {
  %r = scf.if %c -> i32 {
    llvm.store %v, %q : i32, !llvm.ptr
    %x = llvm.load %p : !llvm.ptr -> i32
    scf.yield %x : i32
  } else {
    %x = llvm.load %p : !llvm.ptr -> i32
    llvm.store %v, %q : i32, !llvm.ptr
    scf.yield %x : i32
  }
  return %r : i32
}
