// The integer, video and dot-product intrinsics match their definitions, which the host works out
// bit by bit and element by element.
#include <algorithm>

#include "check.h"

typedef unsigned long long u64;
typedef long long i64;
const int count = 1024;

int bit(u64 x, int index) { return x >> index & 1; }
int ones(u64 x) { return x ? bit(x, 0) + ones(x >> 1) : 0; }
int length(u64 x) { return x ? 1 + length(x >> 1) : 0; }
u64 reversed(u64 x, int bits) {
  return bits ? (x & 1) << (bits - 1) | reversed(x >> 1, bits - 1) : 0;
}
u64 joined(unsigned low, unsigned high) { return (u64)high << 32 | low; }
i64 field(u64 x, int index, int bits, bool is_signed) {
  i64 value = x >> index * bits & ((1ll << bits) - 1);
  return value - (is_signed && bit(value, bits - 1) ? 1ll << bits : 0);
}
unsigned permuted(u64 bytes, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; i++)
    result |= field(bytes, selector >> 4 * i & 7, 8, false) << 8 * i;
  return result;
}
unsigned nth_set(unsigned mask, int base, int offset) {
  if (offset == 0)
    return bit(mask, base) ? base : -1;
  for (int left = abs(offset), at = base; at >= 0 && at < 32; at += offset > 0 ? 1 : -1)
    if (bit(mask, at) && --left == 0)
      return at;
  return -1;
}
unsigned dot(unsigned a, int a_bits, unsigned b, unsigned sum, bool is_signed) {
  for (int i = 0; i < 32 / a_bits; i++)
    sum += field(a, i, a_bits, is_signed) * field(b, i, 8, is_signed);
  return sum;
}

// Applies f to the elements of a, b and c, and packs the results or, if `summed`, adds them up.
template <class F> unsigned elementwise(const u64 *in, int bits, bool is_signed, bool summed, F f) {
  unsigned result = 0;
  i64 low = is_signed ? -(1 << (bits - 1)) : 0, high = low + (1 << bits) - 1;
  auto saturate = [=](i64 x) { return std::min(std::max(x, low), high); };
  auto wrap = [=](i64 x) { return field(x, 0, bits, is_signed); };
  for (int i = 0; i < 32 / bits; i++) {
    i64 value = f(field(in[0], i, bits, is_signed), field(in[1], i, bits, is_signed),
                  field(in[2], i, bits, is_signed), saturate, wrap);
    result += summed ? value : field(value, 0, bits, false) << i * bits;
  }
  return result;
}
#define OVER(bits, is_signed, summed, result) \
  elementwise(in, bits, is_signed, summed,    \
              [](i64 a, i64 b, i64 c, auto saturate, auto wrap) -> i64 { return result; })
#define VIDEO(F, name, arguments, is_signed, summed, result) \
  F(name##2 arguments, OVER(16, is_signed, summed, result))  \
  F(name##4 arguments, OVER(8, is_signed, summed, result))
#define SIGNED(F, name, arguments, result) VIDEO(F, name, arguments, true, false, result)
#define UNSIGNED(F, name, result) VIDEO(F, name, (a, b), false, false, result)
#define EITHER(F, name, result) SIGNED(F, name##s, (a, b), result) UNSIGNED(F, name##u, result)
#define ORDER(F, name, holds) EITHER(F, __vcmp##name, holds ? -1 : 0) EITHER(F, __vset##name, holds)

// A call and its value. x and y have 64 bits; a, b and c are unsigned, and i, j and k signed.
// clang-format off
#define INTRINSICS(F) \
  F(__popc(a), ones(a)) F(__popcll(x), ones(x)) F(__clz(i), 32 - length(a)) \
  F(__clzll(x), 64 - length(x)) F(__ffs(i), length(a & -a)) F(__ffsll(x), length(x & -x)) \
  F(__brev(a), reversed(a, 32)) F(__brevll(x), reversed(x, 64)) \
  F(__mul24(i, j), (int)(field(a, 0, 24, true) * field(b, 0, 24, true))) \
  F(__umul24(a, b), (unsigned)(field(a, 0, 24, false) * field(b, 0, 24, false))) \
  F(__mulhi(i, j), (i64)i * j >> 32) F(__umulhi(a, b), (u64)a * b >> 32) \
  F(__mul64hi(x, y), (__int128)(i64)x * (i64)y >> 64) \
  F(__umul64hi(x, y), (unsigned __int128)x * y >> 64) F(__hadd(i, j), ((i64)i + j) >> 1) \
  F(__rhadd(i, j), ((i64)i + j + 1) >> 1) F(__uhadd(a, b), ((u64)a + b) / 2) \
  F(__urhadd(a, b), ((u64)a + b + 1) / 2) F(__sad(i, j, c), (unsigned)(llabs((i64)i - j) + c)) \
  F(__usad(a, b, c), (unsigned)(llabs((i64)a - b) + c)) \
  F(__funnelshift_l(a, b, c), joined(a, b) << c % 32 >> 32) \
  F(__funnelshift_r(a, b, c), (unsigned)(joined(a, b) >> c % 32)) \
  F(__funnelshift_lc(a, b, c % 64), joined(a, b) << std::min(c % 64, 32u) >> 32) \
  F(__funnelshift_rc(a, b, c % 64), (unsigned)(joined(a, b) >> std::min(c % 64, 32u))) \
  F(__byte_perm(a, b, c), permuted(joined(a, b), c)) \
  F(__fns(a, b % 32, k % 9), nth_set(a, b % 32, k % 9)) F(min(i, j), std::min(i, j)) \
  F(max(i, b), std::max(a, b)) F(umin(i, j), std::min(a, b)) F(max(x, y), std::max(x, y)) \
  F(llmin(x, y), std::min<i64>(x, y)) F(ullmax(x, y), std::max(x, y)) \
  F(__dp4a(i, j, k), (int)dot(a, 8, b, c, true)) F(__dp4a(a, b, c), dot(a, 8, b, c, false)) \
  F(__dp4a(make_char4(a, a >> 8, a >> 16, a >> 24), make_char4(b, b >> 8, b >> 16, \
    b >> 24), k), (int)dot(a, 8, b, c, true)) F(__dp2a_lo(i, j, k), (int)dot(a, 16, b, c, true)) \
  F(__dp2a_hi(a, b, c), dot(a, 16, b >> 16, c, false)) \
  F(__dp2a_hi(make_short2(a, a >> 16), make_char4(0, 0, b, b >> 8), k), (int)dot(a, 16, b, \
    c, true)) UNSIGNED(F, __vadd, a + b) UNSIGNED(F, __vsub, a - b) \
  UNSIGNED(F, __vhaddu, (a + b) / 2) UNSIGNED(F, __vaddus, saturate(a + b)) \
  UNSIGNED(F, __vsubus, saturate(a - b)) SIGNED(F, __vaddss, (a, b), saturate(a + b)) \
  SIGNED(F, __vsubss, (a, b), saturate(a - b)) SIGNED(F, __vabs, (a), llabs(a)) \
  SIGNED(F, __vabsss, (a), saturate(llabs(a))) SIGNED(F, __vneg, (a), -a) \
  SIGNED(F, __vnegss, (a), saturate(-a)) EITHER(F, __vabsdiff, llabs(a - b)) \
  EITHER(F, __vavg, llround((a + b) / 2.0)) EITHER(F, __vmin, std::min(a, b)) \
  EITHER(F, __vmax, std::max(a, b)) VIDEO(F, __vsads, (a, b), true, true, llabs(a - b)) \
  VIDEO(F, __vsadu, (a, b), false, true, llabs(a - b)) UNSIGNED(F, __vcmpeq, a == b ? -1 : 0) \
  UNSIGNED(F, __vsetne, a != b) ORDER(F, lt, a < b) ORDER(F, le, a <= b) ORDER(F, gt, a > b) \
  ORDER(F, ge, a >= b) F(__vimax3_s32(i, j, k), std::max({i, j, k})) \
  F(__vimin3_u32(a, b, c), std::min({a, b, c})) \
  F(__vimin_s32_relu(i, j), std::max(std::min(i, j), 0)) \
  F(__viaddmax_s32_relu(i, j, k), std::max({(int)(a + b), k, 0})) \
  F(__vimax3_s16x2_relu(a, b, c), OVER(16, true, false, std::max({a, b, c, 0ll}))) \
  F(__viaddmin_u16x2(a, b, c), OVER(16, false, false, std::min(wrap(a + b), c))) \
  F((__vibmax_s32(i, j, &high), high), i >= j) \
  F((__vibmin_u16x2(a, b, &high, &low), high << 16 | low), OVER(16, false, false, a <= b))
// clang-format on

#define ONE(...) +1
const int intrinsics = 0 INTRINSICS(ONE);
#define OPERANDS                          \
  const u64 x = in[0], y = in[1];         \
  const unsigned a = x, b = y, c = in[2]; \
  const int i = a, j = b, k = c

__global__ void evaluate(const u64 *in, u64 *out) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  in += 3 * thread, out += intrinsics * thread;
  bool high, low;
  OPERANDS;
#define STORE(call, ...) *out++ = call;
  INTRINSICS(STORE)
}

int main() {
  u64 *in = zeroed<u64>(3 * count), *out = zeroed<u64>(intrinsics * count);
  const u64 edges[] = {0, 1, ~0ull, 1ull << 63, 0x80000000, 0x7fffffff, 0x80808080, 0x7f7f8000};
  for (int n = 0; n < 3 * count; n++)
    in[n] = n < 3 * 512 ? edges[n / 3 >> 3 * (n % 3) & 7] : random_bits();
  evaluate<<<count / 128, 128>>>(in, out);
  wait_for_kernels();
  for (int n = 0; n < count; n++, in += 3) {
    OPERANDS;
#define COMPARE(call, ...)                                                                \
  EXPECT(*out == (u64)(__VA_ARGS__), "%s of %llx %llx %x is %llx", #call, x, y, c, *out); \
  out++;
    INTRINSICS(COMPARE)
  }
  CHECK(min(-1, 2) == -1 && max(-1, 2u) == UINT_MAX && max(1.5f, 2.5) == 2.5 &&
        min(NAN, 1.0f) == 1);
  return finish();
}
