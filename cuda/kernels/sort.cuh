// Sorts weighted sets along the Z-order curve: each tile by a bitonic network, and then runs of doubling length by merging.

template <typename T> DEVICE uint64_t curve_key(const SortParams &p, const T *point) {
  uint64_t key = uint64_t(!(point[p.d] > 0)) << 63;
  for (int k = 0; k < p.d; k++) {
    uint32_t cell = fmin(fmax((point[k] - p.low) * p.scale, 0.0), double((1 << p.key_bits) - 1));
    for (int i = 0; i < p.key_bits; i++) key |= uint64_t(cell >> (p.key_bits - 1 - i) & 1) << (62 - i * p.d - k);
  }
  return key;
}

// sort_tiles: a block sorts p.tile points, a power of two, by key and then by row. It also clears the set's counts.
template <typename T> DEVICE void sort_tiles(const SortParams &p) {
  int set = blockIdx.x, first = peel(set, p.tiles) * p.tile, size = p.size.by;
  uint64_t *keys = shared_memory<uint64_t>();
  int *rows = reinterpret_cast<int *>(keys + p.tile);
  WeightedSet<T> points(p.points, set, size, p.d);
  for (int i = threadIdx.x; i < p.tile; i += blockDim.x) {
    keys[i] = first + i < size ? curve_key(p, points[first + i]) : ~0ull;
    rows[i] = first + i;
  }
  for (int i = threadIdx.x; i < DEPTHS && first == 0; i += blockDim.x) p.counts.as<int>()[set * DEPTHS + i] = 0;
  __syncthreads();
  for (int run = 2; run <= p.tile; run *= 2)
    for (int step = run / 2; step > 0; step /= 2) {
      for (int pair = threadIdx.x; pair < p.tile / 2; pair += blockDim.x) {
        int i = 2 * pair - (pair & (step - 1)), j = i + step, row_i = rows[i], row_j = rows[j];
        uint64_t key_i = keys[i], key_j = keys[j];
        bool falling = key_i > key_j || (key_i == key_j && row_i > row_j);
        if (falling == ((i & run) == 0)) keys[i] = key_j, keys[j] = key_i, rows[i] = row_j, rows[j] = row_i;
      }
      __syncthreads();
    }
  for (int i = threadIdx.x; i < p.tile && first + i < size; i += blockDim.x) {
    p.keys.as<uint64_t>()[set * size + first + i] = keys[i];
    p.order.as<int>()[set * size + first + i] = rows[i];
  }
}
FLOAT_KERNELS(sort_tiles, SortParams, 256, 4, sort_tiles<T>(p))

// sort_merge: merges each two runs of p.run keys. A key moves on by its rank in the other run, where the left run wins ties.
// Neighbouring threads search along nearly the same path, so the cache serves most of it.
KERNEL(sort_merge_any, SortParams, TEAM_THREADS, 16) {
  Team team = whole_grid();
  for (uint32_t item = team.rank; item < uint32_t(p.items); item += team.size) {
    int set = item, size = p.size.by, i = peel(set, p.size), own = i & -p.run, other = own ^ p.run;
    const uint64_t *keys = p.keys.as<uint64_t>() + set * size, key = keys[i];
    int low = other, high = min(other + p.run, size);
    while (low < high) {
      int middle = low + (high - low) / 2;
      if (other < own ? keys[middle] <= key : keys[middle] < key)
        low = middle + 1;
      else
        high = middle;
    }
    int place = set * size + min(own, other) + (i - own) + (low - other);
    p.merged_keys.as<uint64_t>()[place] = key;
    p.merged_order.as<int>()[place] = p.order.as<int>()[item];
  }
}

// sort_finish: a block puts one tile's points in order, finds their splits, and adds its cells to the counts.
template <typename T> DEVICE void sort_finish(const SortParams &p) {
  int set = blockIdx.x, first = peel(set, p.tiles) * p.tile, size = p.size.by, *histogram = shared_memory<int>();
  const uint64_t *keys = p.keys.as<uint64_t>() + set * size;
  WeightedSet<T> points(p.points, set, size, p.d), out(p.out, set, size, p.d);
  for (int depth = threadIdx.x; depth < DEPTHS; depth += blockDim.x) histogram[depth] = 0;
  __syncthreads();
  for (int i = first + threadIdx.x; i < min(first + p.tile, size); i += blockDim.x) {
    const T *point = points[p.order.as<int>()[set * size + i]];
    for (int k = 0; k <= p.d; k += 4) store_quad(out[i] + k, load_quad(point + k, p.d + 1 - k), p.d + 1 - k);
    int split = p.splits.as<int>()[set * size + i] = keys[i] >> 63 ? -1 : i == 0 ? 0 : __clzll(keys[i] ^ keys[i - 1]);
    if (split >= 0) atomicAdd(&histogram[split], 1);
  }
  __syncthreads();
  for (int depth = threadIdx.x; depth < DEPTHS; depth += blockDim.x) {
    int cells = 0;
    for (int split = 0; split <= depth; split++) cells += histogram[split];
    if (cells > 0) atomicAdd(p.counts.as<int>() + set * DEPTHS + depth, cells);
  }
}
FLOAT_KERNELS(sort_finish, SortParams, 256, 4, sort_finish<T>(p))
