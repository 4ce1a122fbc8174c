// PASSES: promote-accumulators

// CHECK-LABEL: @tested_at_launch
// CHECK-SAME: polylift.exclusive = [0 : i64], polylift.checked = [0 : i64, 1 : i64]
// CHECK:      llvm.load %c
// CHECK-NEXT: scf.for
// CHECK:      scf.yield
// CHECK-NEXT: }
// CHECK-NEXT: llvm.store %{{.*}}, %c
func.func @tested_at_launch(%c: !llvm.ptr, %a: !llvm.ptr, %n: i64)
    attributes {polylift.by_value = [0, 0, 0], polylift.may_assume} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    %place = llvm.getelementptr %a[%k] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    %v = llvm.load %place : !llvm.ptr -> f32
    %old = llvm.load %c : !llvm.ptr -> f32
    %new = arith.addf %old, %v : f32
    llvm.store %new, %c : f32, !llvm.ptr
  }
  return
}

// CHECK-LABEL: @no_assumptions
// CHECK:      scf.for
// CHECK:      llvm.store %new, %c
func.func @no_assumptions(%c: !llvm.ptr, %a: !llvm.ptr, %n: i64)
    attributes {polylift.by_value = [0, 0, 0]} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    %place = llvm.getelementptr %a[%k] : (!llvm.ptr, i64) -> !llvm.ptr, f32
    %v = llvm.load %place : !llvm.ptr -> f32
    %old = llvm.load %c : !llvm.ptr -> f32
    %new = arith.addf %old, %v : f32
    llvm.store %new, %c : f32, !llvm.ptr
  }
  return
}
