// PASSES: lower-thread-loops

// CHECK-LABEL: @linear_address
// CHECK-NOT: masked
// CHECK:     llvm.store {{.*}} : vector<4xi32>
func.func @linear_address(%p: !llvm.ptr, %n: i32)
    attributes {polylift.variant_of = "k", polylift.strategy = "simd", polylift.may_assume,
                polylift.by_value = [0, 0]} {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %size = arith.constant 64 : index
  scf.parallel (%t) = (%zero) to (%size) step (%one) {
    %i = arith.index_cast %t : index to i32
    %wide = arith.index_cast %t : index to i64
    %own = llvm.getelementptr %p[%wide] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    llvm.store %i, %own : i32, !llvm.ptr
    scf.reduce
  }
  return
}

// CHECK-LABEL: @divergent_branch
// CHECK: llvm.load {{.*}} -> vector<4xi32>
// CHECK: polylift.masked_store
func.func @divergent_branch(%p: !llvm.ptr, %n: i32)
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
    %in = arith.cmpi slt, %v, %n : i32
    scf.if %in {
      llvm.store %i, %own : i32, !llvm.ptr
    }
    scf.reduce
  }
  return
}
