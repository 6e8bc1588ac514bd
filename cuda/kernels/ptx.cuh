// All that the kernels take from the GPU beyond plain CUDA C++. The emulator has its own version of this file.
#include <cuda_fp16.h>
#include <stdint.h>

#define DEVICE __device__ __forceinline__
#define OUT_OF_LINE __device__ __noinline__
#define UNROLL _Pragma("unroll")
#define PRAGMA(text) _Pragma(#text)
#define UNROLL_BY(count) PRAGMA(unroll count)

// Starts the definition of a kernel with the argument p, of which `blocks` blocks must fit on a multiprocessor.
#define KERNEL(name, Params, threads, blocks) \
  extern "C" __global__ __launch_bounds__(threads, blocks) void name(const __grid_constant__ Params p)

// Cards before Ampere lack the mma instruction below. The host never launches a kernel that needs it there.
constexpr bool HAS_TENSOR_CORES =
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
    false;
#else
    true;
#endif

template <typename T> DEVICE T *shared_memory() {
  extern __shared__ __align__(16) char memory[];
  return reinterpret_cast<T *>(memory);
}

// These move a value in words of its own alignment, which the address must have. Without the built-in vector types,
// the compiler may take the value apart and move each element alone.
template <int BYTES> struct Word;
template <> struct Word<4> { using Type = uint32_t; };
template <> struct Word<8> { using Type = uint2; };
template <> struct Word<16> { using Type = uint4; };

template <typename Wide, bool CONSTANT = false> DEVICE Wide load_wide(const void *from) {
  using W = typename Word<alignof(Wide)>::Type;
  W words[sizeof(Wide) / sizeof(W)];
  UNROLL for (int i = 0; i < sizeof(Wide) / sizeof(W); i++) {
    if constexpr (CONSTANT)
      words[i] = __ldg(static_cast<const W *>(from) + i);
    else
      words[i] = static_cast<const W *>(from)[i];
  }
  Wide value;
  memcpy(&value, words, sizeof value);
  return value;
}

// For device memory that nothing changes while the kernel runs.
template <typename Wide> DEVICE Wide load_constant(const void *from) { return load_wide<Wide, true>(from); }

template <typename Wide> DEVICE void store_wide(void *to, const Wide &value) {
  using W = typename Word<alignof(Wide)>::Type;
  W words[sizeof(Wide) / sizeof(W)];
  memcpy(words, &value, sizeof value);
  UNROLL for (int i = 0; i < sizeof(Wide) / sizeof(W); i++) static_cast<W *>(to)[i] = words[i];
}

// Every lane of the warp must take part in these.
template <typename T> DEVICE T shuffle(T value, int lane) { return __shfl_sync(~0u, value, lane); }
template <typename T> DEVICE T shuffle_xor(T value, int mask) { return __shfl_xor_sync(~0u, value, mask); }
DEVICE uint32_t lanes_where(bool vote) { return __ballot_sync(~0u, vote); }

// 2^x to about 2 ulp. Results that are not normal numbers become 0.
DEVICE float exp2_fast(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

// In float32 these are good to 2 ulp, and lack the slow path that the exact ones take for a 0.
DEVICE float divide_fast(float x, float y) { return __fdividef(x, y); }
DEVICE double divide_fast(double x, double y) { return x / y; }
DEVICE double sqrt_fast(double x) { return sqrt(x); }
DEVICE float sqrt_fast(float x) {
  float y;
  asm("sqrt.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

// Starts to bring the 32 bytes around an address in device memory into the L2 cache.
DEVICE void prefetch(const void *at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(at))); }

// Rounds two numbers to half precision. The first takes the low bits.
DEVICE uint32_t pack_halves(float first, float second) {
  __half2_raw pair = __floats2half2_rn(first, second);
  return reinterpret_cast<uint32_t &>(pair);
}

DEVICE float unpack_half(uint32_t pair, int which) {
  __half2 halves = reinterpret_cast<__half2 &>(pair);
  return which ? __high2float(halves) : __low2float(halves);
}

// D += A·B for a 16 × 16 matrix A and a 16 × 8 matrix B of halves. The sum is truncated, not rounded.
// With g = lane / 4 and c = 2·(lane % 4), and each word holding the named element and the next along k:
//   a = A[g][c], A[g+8][c], A[g][c+8], A[g+8][c+8];  b = B[c][g], B[c+8][g];  d = D[g][c], D[g][c+1], D[g+8][c], D[g+8][c+1].
DEVICE void mma(float *d, const uint32_t *a, const uint32_t *b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
