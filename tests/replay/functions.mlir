// Host functions that between them use most of what can be lowered.
#tile = affine_map<(i)[n] -> (i + 4, n)>
memref.global "private" constant @weights : memref<2x2xi32> = dense<[[1, 2], [3, -4]]>
memref.global "private" @calls : memref<i64> = dense<0>
func.func private @labs(i64) -> i64

// out[0..2][i + 7] = i floordiv 3, i ceildiv 4, i mod 5
func.func @divisions(%out: memref<3x15xindex>) {
  affine.for %i = -7 to 8 {
    %a = affine.apply affine_map<(d) -> (d floordiv 3)>(%i)
    %b = affine.apply affine_map<(d) -> (d ceildiv 4)>(%i)
    %c = affine.apply affine_map<(d) -> (d mod 5)>(%i)
    affine.store %a, %out[0, %i + 7] : memref<3x15xindex>
    affine.store %b, %out[1, %i + 7] : memref<3x15xindex>
    affine.store %c, %out[2, %i + 7] : memref<3x15xindex>
  }
  return
}

// The sum of the lower triangle's even columns, and the greatest element.
func.func @triangle(%n: index, %flat: memref<?xf64>, %most: memref<f64>) -> f64 {
  %zero = arith.constant 0.0 : f64
  %a = memref.reinterpret_cast %flat to offset: [0], sizes: [%n, %n], strides: [%n, 1]
    : memref<?xf64> to memref<?x?xf64, strided<[?, 1]>>
  %sum = affine.parallel (%i, %j) = (0, 0) to (symbol(%n), symbol(%n)) step (1, 2) reduce ("addf") -> f64 {
    %x = affine.if affine_set<(i, j) : (i - j >= 0)>(%i, %j) -> f64 {
      %v = affine.load %a[%i, %j] : memref<?x?xf64, strided<[?, 1]>>
      affine.yield %v : f64
    } else {
      affine.yield %zero : f64
    }
    affine.yield %x : f64
  }
  %best = affine.parallel (%i) = (0) to (symbol(%n) * symbol(%n)) reduce ("maximumf") -> f64 {
    %v = affine.load %flat[%i] : memref<?xf64>
    affine.yield %v : f64
  }
  affine.store %best, %most[] : memref<f64>
  return %sum : f64
}

// y = exp(x) reversed, through an array of variable length.
func.func @reversed_exp(%n: index, %x: memref<?xf32>, %y: memref<?xf32>) {
  %own = memref.alloca(%n) : memref<?xf32>
  affine.for %t = 0 to %n step 4 {
    affine.for %i = affine_map<(d) -> (d)>(%t) to min #tile(%t)[%n] {
      %v = affine.load %x[%i] : memref<?xf32>
      %e = math.exp %v : f32
      affine.store %e, %own[symbol(%n) - %i - 1] : memref<?xf32>
    }
  }
  memref.copy %own, %y : memref<?xf32> to memref<?xf32>
  return
}

func.func private @weight(%column: memref<2xi32, strided<[2]>>, %i: index) -> i32 {
  %w = memref.load %column[%i] : memref<2xi32, strided<[2]>>
  return %w : i32
}

// |k * (weights[1][0] + weights[1][1])| plus the number of earlier calls.
func.func @counted(%k: i32) -> i64 {
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i64
  %weights = memref.get_global @weights : memref<2x2xi32>
  %first = memref.subview %weights[0, 0] [2, 1] [1, 1] : memref<2x2xi32> to memref<2xi32, strided<[2]>>
  %second = memref.subview %weights[0, 1] [2, 1] [1, 1] : memref<2x2xi32> to memref<2xi32, strided<[2], offset: 1>>
  %a = call @weight(%first, %c1) : (memref<2xi32, strided<[2]>>, index) -> i32
  %b = memref.load %second[%c1] : memref<2xi32, strided<[2], offset: 1>>
  %both = arith.addi %a, %b : i32
  %product = arith.muli %both, %k : i32
  %wide = arith.extsi %product : i32 to i64
  %size = call @labs(%wide) : (i64) -> i64
  %calls = memref.get_global @calls : memref<i64>
  %earlier = memref.atomic_rmw addi %one, %calls[] : (i64, memref<i64>) -> i64
  %result = arith.addi %size, %earlier : i64
  return %result : i64
}
