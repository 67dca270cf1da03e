/* What generated code may call. A block is included if it is needed, and may use those above it. */

#if defined(__GNUC__)
#define ENDLESS __builtin_inff()
#define NO_NUMBER __builtin_nanf("")
#else
#include <math.h>
#define ENDLESS INFINITY
#define NO_NUMBER NAN
#endif

static inline uint32_t bits_of(float x)
{
  const union { float number; uint32_t bits; } both = {.number = x};
  return both.bits;
}

static inline float from_bits(uint32_t bits)
{
  const union { float number; uint32_t bits; } both = {.bits = bits};
  return both.number;
}

static inline bool is_finite(float x) { return (bits_of(x) << 1) < 0xFF000000u; }

static inline int32_t is_nan(float x) { return (bits_of(x) << 1) > 0xFF000000u; }

/* One instruction where the core has it. */
static inline float mul_add(float a, float b, float c)
{
#if defined(__clang__) && __clang_major__ >= 17 && defined(__ARM_FEATURE_FMA) && defined(__ARM_FP)
  return __builtin_elementwise_fma(a, b, c);
#elif defined(__GNUC__) && !defined(__clang__) && defined(__FP_FAST_FMAF) && defined(__OPTIMIZE__)
  return __builtin_fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

/* Adds x times each of eight weights to its sum. Compilers would load the weights one by one. */
#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_FMA) && defined(__ARM_FP) && !defined(NO_ASSEMBLY)
#define MUL_ADD_8(x, w, a, b, c, d, e, f, g, h) __asm__( \
  "vldmia %9, {s24-s31}\n vfma.f32 %0, %8, s24\n vfma.f32 %1, %8, s25\n vfma.f32 %2, %8, s26\n vfma.f32 %3, %8, s27\n" \
  "vfma.f32 %4, %8, s28\n vfma.f32 %5, %8, s29\n vfma.f32 %6, %8, s30\n vfma.f32 %7, %8, s31" \
  : "+t"(a), "+t"(b), "+t"(c), "+t"(d), "+t"(e), "+t"(f), "+t"(g), "+t"(h) \
  : "t"(x), "r"(w) : "s24", "s25", "s26", "s27", "s28", "s29", "s30", "s31")
#else
#define MUL_ADD_8(x, w, a, b, c, d, e, f, g, h) do { \
  a = mul_add(x, (w)[0], a); b = mul_add(x, (w)[1], b); c = mul_add(x, (w)[2], c); d = mul_add(x, (w)[3], d); \
  e = mul_add(x, (w)[4], e); f = mul_add(x, (w)[5], f); g = mul_add(x, (w)[6], g); h = mul_add(x, (w)[7], h); \
} while (0)
#endif

static inline float larger(float a, float b) { return a > b ? a : b; }

static inline float smaller(float a, float b) { return a < b ? a : b; }

static inline int32_t larger_int(int32_t a, int32_t b) { return a > b ? a : b; }

static inline int32_t smaller_int(int32_t a, int32_t b) { return a < b ? a : b; }

static inline int32_t quotient(int32_t a, int32_t b) { return b == 0 ? 0 : a / b; }

static inline float magnitude(float x) { return from_bits(bits_of(x) & 0x7FFFFFFFu); }

static inline float with_sign_of(float size, float x) { return from_bits(bits_of(size) | (bits_of(x) & 0x80000000u)); }

/* Comparing bits is cheaper than comparing floats, above all on a core without an FPU. */
static inline float relu(float x) { return from_bits(bits_of(x) & ((bits_of(x) >> 31) - 1u)); }

static inline float leaky(float x, float slope) { return bits_of(x) >> 31 ? x * slope : x; }

/* Within the limit on both sides, even for NaN. */
static inline float limited(float x, float limit)
{
  return bits_of(x) << 1 > bits_of(limit) << 1 ? with_sign_of(limit, x) : x;
}

/* Between the two, even for NaN. */
static inline float clipped(float x, float low, float high) { return smaller(larger(x, low), high); }

/* An integer that compares as the float does. */
static inline int32_t ordered(float x)
{
  const int32_t size = (int32_t)(bits_of(x) & 0x7FFFFFFFu);
  return bits_of(x) >> 31 ? -size : size;
}

static inline int32_t floor_to_int(float x) { return (int32_t)x - ((float)(int32_t)x > x); }

static inline float floor_of(float x) { return magnitude(x) < 8388608.0f ? (float)floor_to_int(x) : x; }

/* To the nearest, and halves to even. Adding 1.5 * 2^23 leaves the integer in the lowest bits. */
static inline int32_t round_to_int(float x)
{
  return (int32_t)bits_of(limited(x, 4194304.0f) + 12582912.0f) - 0x4B400000;
}

static inline float round_of(float x) { return magnitude(x) < 4194304.0f ? (float)round_to_int(x) : x; }

/* Newton's method on the inverse root, from a guess that halves the exponent. */
static inline float root_of(float x)
{
  if (bits_of(x) - 1u >= 0x7F7FFFFFu) {
    return x < 0.0f ? NO_NUMBER : x;
  }
  float inverse = from_bits(0x5F376000u - (bits_of(x) >> 1));
  inverse *= 1.5f - 0.5f * (x * inverse) * inverse;
  inverse *= 1.5f - 0.5f * (x * inverse) * inverse;
  const float root = x * inverse;
  return root + 0.5f * inverse * (x - root * root);
}

/* A power of two, times a polynomial for what is left. It stops growing at e^88. */
static inline float exp_of(float x)
{
  const float safe = limited(x, 88.0f);
  const int32_t exponent = (int32_t)mul_add(safe, 1.44269504f, 127.5f);
  const float twos = (float)(exponent - 127);
  const float r = mul_add(twos, 2.12194440e-4f, mul_add(twos, -0.693359375f, safe));
  const float tail = mul_add(mul_add(mul_add(8.312522e-3f, r, 4.189015e-2f), r, 0.16667115f), r, 0.49999232f);
  return mul_add(mul_add(tail, r, 1.0f), r, 1.0f) * from_bits((uint32_t)exponent << 23);
}

/* The exponent, and the series of 2 atanh((m - 1) / (m + 1)) for a mantissa m about 1. */
static inline float log_of(float x)
{
  if (bits_of(x) - 1u >= 0x7F7FFFFFu) {
    return x < 0.0f ? NO_NUMBER : (bits_of(x) << 1) == 0u ? -ENDLESS : x;
  }
  const bool tiny = bits_of(x) < 0x00800000u;
  const uint32_t bits = bits_of(tiny ? x * 16777216.0f : x) + (0x3F800000u - 0x3F3504F3u);
  const float mantissa = from_bits((bits & 0x007FFFFFu) + 0x3F3504F3u);
  const float s = (mantissa - 1.0f) / (mantissa + 1.0f), z = s * s;
  const float series = 2.0f + z * (0.666666667f + z * (0.4f + z * (0.285714286f + z * 0.222222222f)));
  return (float)((int32_t)(bits >> 23) - (tiny ? 151 : 127)) * 0.693147181f + s * series;
}

static inline float log1p_of(float x)
{
  return x < 0.03f ? x * (1.0f - x * (0.5f - x * (0.333333333f - x * 0.25f))) : log_of(1.0f + x);
}

static inline float power_of(float x, float y)
{
  if ((bits_of(y) << 1) == 0u) {
    return 1.0f;
  }
  const float size = exp_of(y * log_of(magnitude(x)));
  if (x >= 0.0f) {
    return size;
  }
  return y > floor_of(y) ? NO_NUMBER : 0.5f * y > floor_of(0.5f * y) ? -size : size;
}

static inline float sigmoid(float x) { return 1.0f / (1.0f + exp_of(-x)); }

static inline float softplus(float x) { return relu(x) + log1p_of(exp_of(-magnitude(x))); }

static inline float tanh_of(float x)
{
  const float z = x * x;
  return z < 0.04f ? x * (1.0f - z * (0.333333333f - z * (0.133333333f - z * 0.053968254f)))
                   : 1.0f - 2.0f / (1.0f + exp_of(x + x));
}

static inline float asinh_of(float x)
{
  const float size = magnitude(x);
  if (size > 4096.0f) {
    return with_sign_of(log_of(size) + 0.693147181f, x);
  }
  return with_sign_of(log1p_of(size + size * size / (1.0f + root_of(1.0f + size * size))), x);
}

/* Abramowitz and Stegun, 7.1.28. */
static inline float erf_of(float x)
{
  const float a = magnitude(limited(x, 4.5f));
  float p = mul_add(mul_add(mul_add(4.30638e-5f, a, 2.765672e-4f), a, 1.520143e-4f), a, 9.2705272e-3f);
  p = mul_add(mul_add(mul_add(p, a, 4.22820123e-2f), a, 7.05230784e-2f), a, 1.0f);
  p *= p;
  p *= p;
  p *= p;
  return with_sign_of(1.0f - 1.0f / (p * p), x);
}

/* The sine of x less so many times pi, which is taken off in three parts to keep the digits. */
static inline float sine_beyond(float x, float halves)
{
  const float r = limited(((x - halves * 3.140625f) - halves * 9.67502594e-4f) - halves * 1.50995799e-7f, 1.6f);
  const float z = r * r;
  const float tail = mul_add(mul_add(mul_add(-2.5052108e-8f, z, 2.7557319e-6f), z, -1.984127e-4f), z, 8.333333e-3f);
  return mul_add(mul_add(tail, z, -0.166666667f), z * r, r);
}

static inline float sin_of(float x)
{
  const int32_t halves = round_to_int(x * 0.318309886f);
  return from_bits(bits_of(sine_beyond(x, (float)halves)) ^ ((uint32_t)halves << 31));
}

static inline float cos_of(float x)
{
  const int32_t halves = round_to_int(x * 0.318309886f + 0.5f);
  return from_bits(bits_of(sine_beyond(x, (float)halves - 0.5f)) ^ ((uint32_t)halves << 31));
}
