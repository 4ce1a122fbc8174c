// PASSES: coarsen-blocks{factor=2}

// Each block has its half of a doubled array, and an odd last block runs alone.
// CHECK: sym_name = "tile.k"{{.*}} size = 512
// CHECK-LABEL: func.func @k__coarse(%p: !llvm.ptr, %grid_x: i32
// CHECK-SAME: polylift.block_factors = [2 : i64, 1 : i64, 1 : i64]
// CHECK: arith.subi %grid_x
// CHECK: scf.if
// CHECK: llvm.store
// CHECK-NEXT: llvm.store
// CHECK-NEXT: "polygeist.barrier"
// CHECK-NEXT: llvm.store %grid_x, %p
// CHECK: } else {
// CHECK: scf.for
// CHECK: llvm.store
// CHECK-NEXT: "polygeist.barrier"
"polylift.global"() <{sym_name = "tile", source_name = "tile", space = "shared", linkage = "internal", size = 256 : i64, alignment = 4 : i64, data = "", relocations = []}> : () -> ()
func.func @k(%p: !llvm.ptr) attributes {polylift.kernel = "k"} {
  %block = "polylift.launch_value"() <{kind = "block", axis = 0 : i64}> : () -> i32
  %blocks = "polylift.launch_value"() <{kind = "grid_size", axis = 0 : i64}> : () -> i32
  %tile = "polylift.address_of"() <{symbol = @tile}> : () -> !llvm.ptr
  llvm.store %block, %tile : i32, !llvm.ptr
  "polygeist.barrier"() : () -> ()
  llvm.store %blocks, %p : i32, !llvm.ptr
  func.return
}
