// Runs a kernel's grid on the calling thread, one block at a time, with a fiber for each CUDA thread.
#pragma once
#include <cstddef>
#include <map>
#include <random>
#include <string>

namespace emulator {

struct Kernel {
  const char *name;
  void (*body)(const void *params);
  size_t params_size;
  unsigned max_threads;
};

// Every kernel of kernels.cu, by name.
std::map<std::string, Kernel> &kernels();

// Blocks, warps and lanes run in an order drawn from `random`. Two grids must not run at once.
// Returns what the kernel did wrong, or null. A stray access ends the process with a segmentation fault.
const char *run_grid(const Kernel &kernel, unsigned blocks, unsigned threads, size_t shared_bytes, const void *params,
                     std::minstd_rand &random);

// Returns poisoned memory, aligned to 256 bytes, with a page that cannot be touched on either side.
void *allocate_guarded(size_t bytes);
void free_guarded(void *memory, size_t bytes);

// What a running kernel sees.
struct Index {
  unsigned x;
};
extern Index thread_index, block_index, block_size, grid_size;
extern char *shared;
extern const char *fault;

// Lets the other lanes of the warp run until they have reached the same kind of meeting.
enum class Meeting { END, BARRIER, EXCHANGE };
void meet(Meeting meeting);

// Changes at each meeting, so that a lane can write one copy of some data while later lanes still read the other.
extern unsigned parity;

} // namespace emulator
