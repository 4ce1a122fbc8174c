// Clang's integers of any width stand in for those that LLVM makes by itself.

typedef _BitInt(128) Wide;
typedef unsigned _BitInt(128) Unsigned;

kernel void widths(global ulong *data, int by) {
  global ulong *p = data + 8 * get_global_id(0);
  Wide x = (Wide)p[1] << 64 | p[0], y = (long)p[2];
  Wide z = x * y + (x >> by) - (y << 70);
  p[3] = z, p[4] = z >> 64;
  p[5] = (x < y) + 2 * ((Unsigned)x >= (Unsigned)y) + 4 * (x == y);
  _BitInt(24) n = p[0];
  p[6] = (n >> 3) / (_BitInt(24))-5;
  p[7] = __builtin_bswap64(p[0]) ^ __builtin_bitreverse32(p[1]) ^ __builtin_rotateright64(p[2], by);
  p[0] = x / y, p[1] = x % (y << 20) >> 30;
  p[2] = (Wide)(double)(x >> by) >> 20;
}
