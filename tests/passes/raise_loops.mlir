// PASSES: raise-loops

// CHECK-LABEL: @counted
// CHECK:     scf.for %i = %{{.*}} to %n step
// CHECK-NOT: scf.while
func.func @counted(%p: !llvm.ptr, %n: i32) {
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %r = scf.while (%i = %zero) : (i32) -> i32 {
    %more = arith.cmpi slt, %i, %n : i32
    scf.condition(%more) %i : i32
  } do {
  ^bb0(%j: i32):
    llvm.store %j, %p : i32, !llvm.ptr
    %next = arith.addi %j, %two overflow<nsw> : i32
    scf.yield %next : i32
  }
  return
}

// CHECK-LABEL: @may_wrap
// CHECK: scf.while
func.func @may_wrap(%p: !llvm.ptr, %n: i32) {
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %r = scf.while (%i = %zero) : (i32) -> i32 {
    %more = arith.cmpi slt, %i, %n : i32
    scf.condition(%more) %i : i32
  } do {
  ^bb0(%j: i32):
    llvm.store %j, %p : i32, !llvm.ptr
    %next = arith.addi %j, %two : i32
    scf.yield %next : i32
  }
  return
}
