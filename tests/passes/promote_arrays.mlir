// PASSES: promote-arrays

// CHECK-LABEL: @constant_subscripts
// CHECK-NEXT: return %x
func.func @constant_subscripts(%x: i32) -> i32 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %four = arith.constant 4 : i64
  %count = arith.constant 1 : i32
  %a = llvm.alloca %count x !llvm.array<16 x i8> {alignment = 4 : i64} : (i32) -> !llvm.ptr
  scf.for %i = %zero to %four step %one : i64 {
    %place = llvm.getelementptr %a[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i32
    llvm.store %x, %place : i32, !llvm.ptr
  }
  %second = llvm.getelementptr %a[%one] : (!llvm.ptr, i64) -> !llvm.ptr, i32
  %v = llvm.load %second : !llvm.ptr -> i32
  return %v : i32
}

// CHECK-LABEL: @run_time_subscript
// CHECK: llvm.alloca
func.func @run_time_subscript(%x: i32, %k: i64) -> i32 {
  %count = arith.constant 1 : i32
  %a = llvm.alloca %count x !llvm.array<16 x i8> {alignment = 4 : i64} : (i32) -> !llvm.ptr
  %place = llvm.getelementptr %a[%k] : (!llvm.ptr, i64) -> !llvm.ptr, i32
  llvm.store %x, %place : i32, !llvm.ptr
  %v = llvm.load %a : !llvm.ptr -> i32
  return %v : i32
}
