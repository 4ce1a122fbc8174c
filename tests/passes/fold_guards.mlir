// PASSES: fold-guards

// CHECK-LABEL: @bound
// CHECK:     arith.minsi
// CHECK:     scf.parallel
// CHECK-NOT: scf.if
// CHECK:     llvm.store
func.func @bound(%p: !llvm.ptr, %n: i32)
    attributes {polylift.variant_of = "k", polylift.strategy = "simd", polylift.may_assume,
                polylift.by_value = [0, 0]} {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %size = arith.constant 64 : index
  scf.parallel (%t) = (%zero) to (%size) step (%one) {
    %i = arith.index_cast %t : index to i32
    %wide = arith.index_cast %t : index to i64
    %own = llvm.getelementptr %p[%wide] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    %in = arith.cmpi slt, %i, %n : i32
    scf.if %in {
      llvm.store %i, %own : i32, !llvm.ptr
    }
    scf.reduce
  }
  return
}

// CHECK-LABEL: @sum_that_may_wrap
// CHECK: scf.parallel
// CHECK: scf.if
func.func @sum_that_may_wrap(%p: !llvm.ptr, %n: i32)
    attributes {polylift.variant_of = "k", polylift.strategy = "simd", polylift.may_assume,
                polylift.by_value = [0, 0]} {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %size = arith.constant 64 : index
  scf.parallel (%t) = (%zero) to (%size) step (%one) {
    %i = arith.index_cast %t : index to i32
    %wide = arith.index_cast %t : index to i64
    %own = llvm.getelementptr %p[%wide] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    %sum = arith.addi %i, %n : i32
    %in = arith.cmpi slt, %sum, %n : i32
    scf.if %in {
      llvm.store %i, %own : i32, !llvm.ptr
    }
    scf.reduce
  }
  return
}
