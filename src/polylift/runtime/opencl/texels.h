/* An image on the CPU, and the reading and writing of one of its pixels.
 *
 * The format is data, not code: each of red, green, blue and alpha is a field of bits in one of the
 * pixel's 32-bit words. A read is then a few gathers and shifts for any format, and every branch
 * here goes the same way for all work-items. api/images.py fills the description. A read takes what
 * it needs from there before it branches, so that all reads of one image share those loads. */

enum encoding { UNSIGNED_BITS, SIGNED_BITS, HALF_BITS, FLOAT_BITS };

struct field {
  int word;     /* its offset in the pixel, in bytes */
  int shift;
  uint mask;    /* of the value, after the shift; 0 if the format lacks this component */
  uint absent;  /* the bits that stand for a missing component */
  float unit;   /* the integer that means 1.0 */
  int written;  /* 0 if the component is missing, or only repeats another */
};

struct image {
  global uchar *words; /* aligned to four bytes */
  int start;           /* of the pixels, from `words`. None of up to four bytes straddles a word. */
  int size[3];         /* along x, y and z. The layers of an array are the last axis it has. */
  int pitch[3];        /* in bytes; the first is the size of a pixel */
  int order, type;     /* as CLK_ values */
  int encoding;
  struct field fields[4];
};

typedef constant struct image *description;

#define EACH_FIELD(apply) apply(0, x) apply(1, y) apply(2, z) apply(3, w)

/* Such a pixel moves in one piece, which is much faster than four gathers. */
HELPER bool is_four_words(description image) {
  return (image->order == CLK_RGBA) & (image->pitch[0] == 16);
}

/* The offset of the pixel nearest to `at`. `inside` says whether that is `at` itself. */
HELPER int locate(description image, int3 at, int axes, private bool *inside) {
  int offset = image->start;
  *inside = true;
#define AXIS(i, c)                                      \
  if (i < axes) {                                       \
    int nearest = between(at.c, 0, image->size[i] - 1); \
    *inside &= nearest == at.c;                         \
    offset += nearest * image->pitch[i];                \
  }
  AXIS(0, x) AXIS(1, y) AXIS(2, z)
#undef AXIS
  return offset;
}

#define OF_FIELDS(image, member)                     \
  (image->fields[0].member, image->fields[1].member, \
   image->fields[2].member, image->fields[3].member)

/* The bits of each component. With `bordered`, those of a pixel outside the image are zero. */
HELPER uint4 load_fields(description image, int3 at, int axes, bool bordered) {
  int4 word = (int4)OF_FIELDS(image, word);
  uint4 shift = (uint4)OF_FIELDS(image, shift) & 31, mask = (uint4)OF_FIELDS(image, mask);
  uint4 absent = (uint4)OF_FIELDS(image, absent), bits;
  int4 is_later = word != 0;
  global uchar *words = image->words;
  int size = image->pitch[0];
  bool inside;
  int offset = locate(image, at, axes, &inside);
  uint kept = pick(inside | !bordered, ~0u, 0u);
#define WORD(at) (*(global uint *)(words + (at)))
  if (is_four_words(image)) {
    global uint *pixel = &WORD(offset);
    return (uint4)(pixel[0], pixel[1], pixel[2], pixel[3]) & kept;
  }
  if (size == 16) {
#define LOAD(i, c) bits.c = WORD(offset + word.c);
    EACH_FIELD(LOAD)
#undef LOAD
  } else {
    bits = WORD(offset & ~3) >> (offset & 3) * 8;
    if (size == 8) bits = is_later ? (uint4)WORD(offset + 4) : bits;
  }
#undef WORD
  return (bits >> shift & mask & kept) | absent;
}

/* In a signed format all components have the size of the widest. */
HELPER int greatest_signed(description image) {
  return (image->fields[0].mask | image->fields[3].mask) >> 1;
}

HELPER int4 as_signed(description image, uint4 bits) {
  uint sign = greatest_signed(image) + 1u;
  return as_int4((bits ^ sign) - sign);
}

HELPER float4 decode(description image, uint4 bits) {
  float4 unit = (float4)OF_FIELDS(image, unit);
  int encoding = image->encoding, greatest = greatest_signed(image);
  bool is_half = encoding == HALF_BITS, is_signed = encoding == SIGNED_BITS;
  if (encoding == FLOAT_BITS) return as_float4(bits);
  if (is_half)
    return __builtin_convertvector(as_half4(__builtin_convertvector(bits, ushort4)), float4);
  int4 whole = as_int4(bits);
  if (is_signed) whole = larger(as_signed(image, bits), (int4)-greatest);
  return __builtin_convertvector(whole, float4) / unit;
}

HELPER uint4 encode(description image, float4 color) {
  if (image->encoding == FLOAT_BITS) return as_uint4(color);
  if (image->encoding == HALF_BITS)
    return __builtin_convertvector(as_ushort4(__builtin_convertvector(color, half4)), uint4);
  uint4 bits;
#define QUANTISE(i, c)                                                                           \
  {                                                                                              \
    float unit = image->fields[i].unit, scaled = pick(color.c == color.c, color.c, 0.0f) * unit; \
    float least = pick(image->encoding == SIGNED_BITS, -unit - 1, 0.0f);                         \
    bits.c = (int)__builtin_elementwise_rint(between(scaled, least, unit));                      \
  }
  EACH_FIELD(QUANTISE)
#undef QUANTISE
  return bits;
}

HELPER uint4 encode(description image, uint4 color) {
  return smaller(color, (uint4)OF_FIELDS(image, mask));
}

HELPER uint4 encode(description image, int4 color) {
  int greatest = greatest_signed(image);
  return as_uint4(smaller(larger(color, (int4)(-greatest - 1)), (int4)greatest));
}

/* A write outside the image is dropped. */
HELPER void store_fields(description image, int3 at, int axes, uint4 bits) {
  bool inside;
  global uchar *pixel = image->words + locate(image, at, axes, &inside);
  if (!inside) return;
  if (is_four_words(image)) {
    global uint *words = (global uint *)pixel;
    words[0] = bits.x, words[1] = bits.y, words[2] = bits.z, words[3] = bits.w;
    return;
  }
  int4 word = (int4)OF_FIELDS(image, word);
  int size = image->pitch[0];
  if (size == 16) {
#define STORE(i, c) *(global uint *)(pixel + word.c) = bits.c;
    EACH_FIELD(STORE)
#undef STORE
    return;
  }
  uint first = 0, second = 0;
#define PACK(i, c)                                                                \
  {                                                                               \
    constant struct field *field = &image->fields[i];                             \
    uint part = (bits.c & pick(field->written, field->mask, 0u)) << field->shift; \
    first |= pick(word.c, 0u, part), second |= pick(word.c, part, 0u);            \
  }
  EACH_FIELD(PACK)
#undef PACK
  if (size == 1) *pixel = first;
  else if (size == 2) *(global ushort *)pixel = first;
  else *(global uint *)pixel = first;
  if (size == 8) ((global uint *)pixel)[1] = second;
}
