// PASSES: remove-barriers

// CHECK-LABEL: @orders_nothing
// CHECK-NOT: "polygeist.barrier"
func.func @orders_nothing(%p: !llvm.ptr, %n: i32)
    attributes {polylift.variant_of = "k", polylift.strategy = "simd", polylift.may_assume,
                polylift.by_value = [0, 0]} {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %size = arith.constant 64 : index
  %count = arith.constant 1 : i32
  %tile = llvm.alloca %count x !llvm.array<256 x i8> {alignment = 4 : i64, polylift.shared} : (i32) -> !llvm.ptr
  scf.parallel (%t) = (%zero) to (%size) step (%one) {
    %i = arith.index_cast %t : index to i32
    %wide = arith.index_cast %t : index to i64
    %own = llvm.getelementptr %p[%wide] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    %slot = llvm.getelementptr %tile[%wide] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    llvm.store %i, %slot : i32, !llvm.ptr
    "polygeist.barrier"(%t) : (index) -> ()
    llvm.store %i, %own : i32, !llvm.ptr
    scf.reduce
  }
  return
}

// CHECK-LABEL: @orders_a_read
// CHECK: "polygeist.barrier"
func.func @orders_a_read(%p: !llvm.ptr, %n: i32)
    attributes {polylift.variant_of = "k", polylift.strategy = "simd", polylift.may_assume,
                polylift.by_value = [0, 0]} {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %size = arith.constant 64 : index
  %count = arith.constant 1 : i32
  %tile = llvm.alloca %count x !llvm.array<256 x i8> {alignment = 4 : i64, polylift.shared} : (i32) -> !llvm.ptr
  scf.parallel (%t) = (%zero) to (%size) step (%one) {
    %i = arith.index_cast %t : index to i32
    %wide = arith.index_cast %t : index to i64
    %own = llvm.getelementptr %p[%wide] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    %slot = llvm.getelementptr %tile[%wide] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    llvm.store %i, %slot : i32, !llvm.ptr
    "polygeist.barrier"(%t) : (index) -> ()
    %v = llvm.load %tile : !llvm.ptr -> i32
    llvm.store %v, %own : i32, !llvm.ptr
    scf.reduce
  }
  return
}
