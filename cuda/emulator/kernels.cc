// Compiles the kernels for the host. What comes before them stands in for CUDA C++ and for kernels/ptx.cuh.
#include <math.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>

#include "grid.h"

#define DEVICE inline
#define OUT_OF_LINE
#define UNROLL
#define UNROLL_BY(count)

#define KERNEL(name, Params, threads, blocks)                                                                                    \
  static void name(const Params &p);                                                                                             \
  static auto name##_entry = emulator::kernels()[#name] = {#name, [](const void *p) { name(*static_cast<const Params *>(p)); }, \
                                                           sizeof(Params), threads};                                             \
  static void name(const Params &p)

#define threadIdx emulator::thread_index
#define blockIdx emulator::block_index
#define blockDim emulator::block_size
#define gridDim emulator::grid_size

using emulator::Meeting, emulator::parity;
using std::max, std::min;

constexpr bool HAS_TENSOR_CORES = true;

inline void __syncthreads() { emulator::meet(Meeting::BARRIER); }
inline void __syncwarp() { emulator::meet(Meeting::EXCHANGE); }
inline uint32_t __float_as_uint(float x) { return std::bit_cast<uint32_t>(x); }
inline float __uint_as_float(uint32_t x) { return std::bit_cast<float>(x); }
inline double __longlong_as_double(uint64_t x) { return std::bit_cast<double>(x); }
inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t(a) * b >> 32; }
inline int __popc(uint32_t x) { return std::popcount(x); }
inline int __ffs(uint32_t x) { return x ? std::countr_zero(x) + 1 : 0; }
inline int __clzll(uint64_t x) { return std::countl_zero(x); }
inline int atomicAdd(int *at, int n) { return (*at += n) - n; }
template <typename T> T cospi(T x) { return cosl(M_PIl * x); }

template <typename T> T *shared_memory() { return reinterpret_cast<T *>(emulator::shared); }

template <typename Wide> Wide &wide(const void *at) {
  static Wide elsewhere;
  if (reinterpret_cast<uintptr_t>(at) % alignof(Wide) == 0) return *static_cast<Wide *>(const_cast<void *>(at));
  emulator::fault = "a misaligned access";
  return elsewhere;
}

// Returns the values of all the lanes of the warp.
template <typename T> const T *exchange(T value) {
  static T values[2][32];
  T *current = values[parity];
  current[threadIdx.x % 32] = value;
  __syncwarp();
  return current;
}

template <typename T> T shuffle(T value, int lane) { return exchange(value)[lane & 31]; }
template <typename T> T shuffle_xor(T value, int mask) { return shuffle(value, threadIdx.x ^ mask); }

inline uint32_t lanes_where(bool vote) {
  const uint32_t *votes = exchange(uint32_t(vote) << threadIdx.x % 32);
  return std::accumulate(votes, votes + 32, 0u);
}

inline float exp2_fast(float x) { return x < -126 ? 0 : exp2f(x); }

inline uint32_t pack_halves(float first, float second) {
  return std::bit_cast<uint16_t>(_Float16(first)) | uint32_t(std::bit_cast<uint16_t>(_Float16(second))) << 16;
}

inline float unpack_half(uint32_t pair, int which) { return std::bit_cast<_Float16>(uint16_t(pair >> 16 * which)); }

// The fragments follow the PTX manual's figures for mma.m16n8k16, and the sum is cut towards zero as the hardware cuts it.
inline void mma(float *d, const uint32_t *a, const uint32_t *b) {
  static struct { double a[16][16], b[8][16]; } operands[2];
  auto &[left, right] = operands[parity];
  int group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
  for (int i = 0; i < 8; i++) left[group + (i / 2 % 2) * 8][member * 2 + i % 2 + (i >= 4) * 8] = unpack_half(a[i / 2], i % 2);
  for (int i = 0; i < 4; i++) right[group][member * 2 + i % 2 + (i >= 2) * 8] = unpack_half(b[i / 2], i % 2);
  __syncwarp();
  for (int i = 0; i < 4; i++) {
    const double *row = left[group + (i >= 2) * 8], *col = right[member * 2 + i % 2];
    double sums[4] = {d[i]};
    for (int k = 0; k < 16; k += 4)
      for (int j = 0; j < 4; j++) sums[j] += row[k + j] * col[k + j];
    constexpr uint64_t DROPPED = (1 << (52 - 23)) - 1;
    d[i] = std::bit_cast<double>(std::bit_cast<uint64_t>((sums[0] + sums[2]) + (sums[1] + sums[3])) & ~DROPPED);
  }
}

#include "../kernels.cu"
