// PASSES: split-at-barriers,simplify

// CHECK-LABEL: @keeps_the_load_and_recomputes_the_address
// CHECK:     %[[KEPT:.*]] = llvm.alloca
// CHECK-NOT: llvm.alloca
// CHECK:     scf.parallel
// CHECK:     llvm.getelementptr %[[KEPT]]
// CHECK:     scf.parallel
// CHECK-DAG: llvm.getelementptr %[[KEPT]]
// CHECK-DAG: llvm.getelementptr %p
func.func @keeps_the_load_and_recomputes_the_address(%p: !llvm.ptr, %n: i32)
    attributes {polylift.variant_of = "k", polylift.strategy = "simd", polylift.may_assume,
                polylift.by_value = [0, 0]} {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %size = arith.constant 64 : index
  scf.parallel (%t) = (%zero) to (%size) step (%one) {
    %i = arith.index_cast %t : index to i32
    %wide = arith.index_cast %t : index to i64
    %own = llvm.getelementptr %p[%wide] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    %v = llvm.load %own : !llvm.ptr -> i32
    "polygeist.barrier"(%t) : (index) -> ()
    llvm.store %v, %own : i32, !llvm.ptr
    scf.reduce
  }
  return
}

// CHECK-LABEL: @interchanges_a_uniform_loop
// CHECK:      scf.for
// CHECK-NEXT: scf.parallel
func.func @interchanges_a_uniform_loop(%p: !llvm.ptr, %n: i32)
    attributes {polylift.variant_of = "k", polylift.strategy = "simd", polylift.may_assume,
                polylift.by_value = [0, 0]} {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %size = arith.constant 64 : index
  scf.parallel (%t) = (%zero) to (%size) step (%one) {
    %i = arith.index_cast %t : index to i32
    %wide = arith.index_cast %t : index to i64
    %own = llvm.getelementptr %p[%wide] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    scf.for %k = %zero to %size step %one {
      llvm.store %i, %own : i32, !llvm.ptr
      "polygeist.barrier"(%t) : (index) -> ()
    }
    scf.reduce
  }
  return
}
