// Kernels whose loops stand in different relations to their launch.

// Every element of x[0..n) is incremented once, whatever the launch.
func.func @strided(%n: index, %x: memref<?xi32>, %grid: index, %block: index) {
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %status = "polygeist.gpu_wrapper"(%grid, %c1, %c1, %block, %c1, %c1) ({
    affine.parallel (%i) = (0) to (symbol(%n)) {
      %old = affine.load %x[%i] : memref<?xi32>
      %new = arith.addi %old, %one : i32
      affine.store %new, %x[%i] : memref<?xi32>
    }
    "polygeist.polygeist_yield"() : () -> ()
  }) : (index, index, index, index, index, index) -> index
  return
}

// A running sum, computed once however many threads there are.
func.func @sequential(%n: index, %x: memref<?xi32>, %grid: index, %block: index) {
  %c1 = arith.constant 1 : index
  %status = "polygeist.gpu_wrapper"(%grid, %c1, %c1, %block, %c1, %c1) ({
    affine.for %i = 1 to %n {
      %before = affine.load %x[%i - 1] : memref<?xi32>
      %own = affine.load %x[%i] : memref<?xi32>
      %sum = arith.addi %before, %own : i32
      affine.store %sum, %x[%i] : memref<?xi32>
    }
    "polygeist.polygeist_yield"() : () -> ()
  }) : (index, index, index, index, index, index) -> index
  return
}

// Each block of 8 reverses its row.
func.func @reverse(%x: memref<?x8xf32>, %grid: index) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %status = "polygeist.gpu_wrapper"(%grid, %c1, %c1, %c8, %c1, %c1) ({
    affine.parallel (%b) = (0) to (symbol(%grid)) {
      %row = memref.alloca() : memref<8xf32>
      affine.parallel (%t) = (0) to (8) {
        %v = affine.load %x[%b, %t] : memref<?x8xf32>
        affine.store %v, %row[%t] : memref<8xf32>
        "polygeist.barrier"(%t) : (index) -> ()
        %w = affine.load %row[7 - %t] : memref<8xf32>
        affine.store %w, %x[%b, %t] : memref<?x8xf32>
      }
    }
    "polygeist.polygeist_yield"() : () -> ()
  }) : (index, index, index, index, index, index) -> index
  return
}

gpu.module @device {
  gpu.func @reverse_upstream(%x: memref<?x8xf32>)
      workgroup(%row: memref<8xf32, #gpu.address_space<workgroup>>) kernel
      attributes {known_block_size = array<i32: 8, 1, 1>} {
    %b = gpu.block_id x
    %t = gpu.thread_id x
    %other = affine.apply affine_map<()[t] -> (7 - t)>()[%t]
    %v = memref.load %x[%b, %t] : memref<?x8xf32>
    memref.store %v, %row[%t] : memref<8xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %w = memref.load %row[%other] : memref<8xf32, #gpu.address_space<workgroup>>
    memref.store %w, %x[%b, %t] : memref<?x8xf32>
    gpu.return
  }
}

// Not a kernel: one file may hold both kinds.
func.func @twice(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  return %y : f32
}
