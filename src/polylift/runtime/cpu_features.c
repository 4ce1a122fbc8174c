/* Refuses a module that needs instructions this processor lacks, before one of them can crash.
 *
 * The tables hold the features that compiled code may use, under LLVM's names. Other names are
 * system features and tuning hints, and are ignored.
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>

#include "cpu.h"

struct feature {
  const char *name;
  unsigned char word, bit;
  unsigned char registers; /* x86: the register state that the system must have enabled */
};

#ifdef __x86_64__
#include <cpuid.h>

enum { ECX_1, EBX_7, ECX_7, EDX_7, EAX_7_1, EDX_7_1, ECX_EXTENDED, STATE, WORD_COUNT };
enum { YMM = 0x06, ZMM = 0xe6 };

static const struct feature features[] = {
    {"sse3", ECX_1, 0, 0},           {"pclmul", ECX_1, 1, 0},
    {"ssse3", ECX_1, 9, 0},          {"fma", ECX_1, 12, YMM},
    {"cx16", ECX_1, 13, 0},          {"sse4.1", ECX_1, 19, 0},
    {"sse4.2", ECX_1, 20, 0},        {"crc32", ECX_1, 20, 0},
    {"movbe", ECX_1, 22, 0},         {"popcnt", ECX_1, 23, 0},
    {"avx", ECX_1, 28, YMM},         {"f16c", ECX_1, 29, YMM},
    {"bmi", EBX_7, 3, 0},            {"avx2", EBX_7, 5, YMM},
    {"bmi2", EBX_7, 8, 0},           {"avx512f", EBX_7, 16, ZMM},
    {"avx512dq", EBX_7, 17, ZMM},    {"adx", EBX_7, 19, 0},
    {"avx512ifma", EBX_7, 21, ZMM},  {"avx512cd", EBX_7, 28, ZMM},
    {"avx512bw", EBX_7, 30, ZMM},    {"avx512vl", EBX_7, 31, ZMM},
    {"avx512vbmi", ECX_7, 1, ZMM},   {"avx512vbmi2", ECX_7, 6, ZMM},
    {"gfni", ECX_7, 8, 0},           {"vpclmulqdq", ECX_7, 10, YMM},
    {"avx512vnni", ECX_7, 11, ZMM},  {"avx512bitalg", ECX_7, 12, ZMM},
    {"avx512fp16", EDX_7, 23, ZMM},  {"avx512vpopcntdq", ECX_7, 14, ZMM},
    {"avxvnni", EAX_7_1, 4, YMM},    {"avx512bf16", EAX_7_1, 5, ZMM},
    {"avxifma", EAX_7_1, 23, YMM},   {"avxvnniint8", EDX_7_1, 4, YMM},
    {"avx10.1", EDX_7_1, 19, ZMM},   {"avxneconvert", EDX_7_1, 5, YMM},
    {"egpr", EDX_7_1, 21, 0},        {"avxvnniint16", EDX_7_1, 10, YMM},
    {"sahf", ECX_EXTENDED, 0, 0},    {"lzcnt", ECX_EXTENDED, 5, 0},
    {"sse4a", ECX_EXTENDED, 6, 0},   {"xop", ECX_EXTENDED, 11, YMM},
    {"fma4", ECX_EXTENDED, 16, YMM}, {"tbm", ECX_EXTENDED, 21, 0},
};

static void read_words(uint64_t *words) {
  unsigned a, b, c, d;
  if (__get_cpuid(1, &a, &b, &c, &d)) words[ECX_1] = c;
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d)) {
    words[EBX_7] = b, words[ECX_7] = c, words[EDX_7] = d;
    if (a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d)) words[EAX_7_1] = a, words[EDX_7_1] = d;
  }
  if (__get_cpuid(0x80000001, &a, &b, &c, &d)) words[ECX_EXTENDED] = c;
  if (words[ECX_1] & bit_OSXSAVE) {
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    words[STATE] = a;
  }
}

#else
#include <sys/auxv.h>

enum { HWCAP, HWCAP2, STATE, WORD_COUNT };

static const struct feature features[] = {
    {"neon", HWCAP, 1, 0},       {"crc", HWCAP, 7, 0},      {"lse", HWCAP, 8, 0},
    {"fullfp16", HWCAP, 10, 0},  {"rdm", HWCAP, 12, 0},     {"jsconv", HWCAP, 13, 0},
    {"complxnum", HWCAP, 14, 0}, {"rcpc", HWCAP, 15, 0},    {"sha3", HWCAP, 17, 0},
    {"dotprod", HWCAP, 20, 0},   {"sve", HWCAP, 22, 0},     {"fp16fml", HWCAP, 23, 0},
    {"rcpc-immo", HWCAP, 26, 0}, {"sve2", HWCAP2, 1, 0},    {"fptoint", HWCAP2, 8, 0},
    {"i8mm", HWCAP2, 13, 0},     {"bf16", HWCAP2, 14, 0},   {"cssc", HWCAP2, 34, 0},
    {"mops", HWCAP2, 43, 0},
};

static void read_words(uint64_t *words) {
  words[HWCAP] = getauxval(AT_HWCAP);
  words[HWCAP2] = getauxval(AT_HWCAP2);
}

#endif

static bool is_listed(const char *list, const char *name) {
  for (size_t length; *list; list += length + (list[length] == ',')) {
    list += *list == '+';
    length = strcspn(list, ",");
    if (length == strlen(name) && !strncmp(list, name, length)) return true;
  }
  return false;
}

void plrt_cpu_check_features(const polylift_module *module) {
  if (!module->cpu_features) return;
  uint64_t words[WORD_COUNT] = {0};
  read_words(words);
  char missing[20 * sizeof features / sizeof *features];
  int length = 0;
  for (size_t i = 0; i < sizeof features / sizeof *features; i++) {
    const struct feature *feature = &features[i];
    bool present = words[feature->word] >> feature->bit & 1 &&
                   (words[STATE] & feature->registers) == feature->registers;
    if (!present && is_listed(module->cpu_features, feature->name))
      length += sprintf(missing + length, "%s%s", length ? ", " : "", feature->name);
  }
  if (length)
    plrt_fatal("this program's kernels use instructions that this processor lacks: %s\n"
               "note: build it on this machine, or with a -march that this processor supports",
               missing);
}
