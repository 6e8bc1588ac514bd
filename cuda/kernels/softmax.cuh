// Softmax and cross-entropy. Several threads share a row, which they read three times.

// Computes one row, of which this thread takes the columns first, first + step, … below cols. out may be x.
// fold(value, f) combines the values of the row's threads.
template <typename T, typename Fold>
DEVICE void softmax_row(const SoftmaxParams &p, T *out, const T *x, int row, uint32_t first, uint32_t step, uint32_t cols, Fold fold) {
  uint32_t label = p.labels && cols > 0 ? p.labels.as<uint32_t>()[row] : ~0u;
  T top = -T(INFINITY);
  UNROLL_BY(4) for (uint32_t c = first; c < cols; c += step) top = fmax(top, x[c]);
  top = fold(top, Highest());

  // Kahan's correction keeps the sum accurate in rows of millions.
  T sum = 0, lost = 0;
  UNROLL_BY(4) for (uint32_t c = first; c < cols; c += step) {
    T term = exp(x[c] - top) - lost, next = sum + term;
    lost = next - sum - term, sum = next;
  }
  sum = fold(sum, Add());

  if (p.labels && cols > 0 && first == (label < cols ? label & (step - 1) : 0))
    p.loss.as<T>()[row] = label < cols ? log(sum) - (x[label] - top) : T(NAN);
  T inverse = 1 / sum, scale = p.labels ? value_of<T>(p.scale) : 1;
  UNROLL_BY(4) for (uint32_t c = first; c < cols; c += step) out[c] = scale * fma(exp(x[c] - top), inverse, c == label ? T(-1) : T(0));
}

// Computes the rows that start at x and have the numbers from first_row on, with up to a warp for each.
template <typename T> DEVICE void softmax_rows(const SoftmaxParams &p, T *out, const T *x, int first_row, uint32_t rows, Team team) {
  int lanes = 1 << p.lane_shift;
  each_group(rows, p.lane_shift, team, [&](int row, int member, bool live) {
    softmax_row(p, out + row * p.cols, x + row * p.cols, first_row + row, member, lanes, live ? p.cols : 0,
                [&](T value, auto f) { return fold_lanes(value, lanes, f); });
  });
}

// softmax: works straight from memory, for few rows.
template <typename T> DEVICE void softmax(const SoftmaxParams &p, Team team) {
  softmax_rows(p, p.out.as<T>(), p.x.as<T>(), 0, p.rows, team);
}
TEAM_KERNELS(softmax, SoftmaxParams, 8, softmax<T>)

// softmax_staged: a block copies block_rows rows to shared memory and back, so that device memory sees one wide read and
// one wide write whatever their length. A single row is shared by the whole block, and stays where it is unless staged is set.
// A block that has a multiprocessor to itself keeps memory busy by fetching the row of the block that comes after it.
template <typename T> DEVICE void softmax_staged(const SoftmaxParams &p) {
  int first_row = blockIdx.x * p.block_rows, rows = min(p.block_rows, p.rows - first_row);
  T *spare = shared_memory<T>(), *stage = spare + 32, *x = p.x.as<T>() + first_row * p.cols, *out = p.out.as<T>() + first_row * p.cols;
  auto fold = [&](T value, auto f) { return fold_block(value, spare, f); };
  if (!p.staged) return softmax_row(p, out, x, first_row, threadIdx.x, blockDim.x, p.cols, fold);

  copy_elements(stage, x, rows * p.cols, whole_block());
  __syncthreads();
  if (p.rows_ahead > 0 && p.rows_ahead < p.rows - first_row)
    for (int c = threadIdx.x * 32 / sizeof(T); c < p.cols; c += blockDim.x * 32 / sizeof(T)) prefetch(x + p.rows_ahead * p.cols + c);
  if (p.block_rows == 1)
    softmax_row(p, stage, stage, first_row, threadIdx.x, blockDim.x, p.cols, fold);
  else
    softmax_rows(p, stage, stage, first_row, rows, whole_block());
  __syncthreads();
  copy_elements(out, stage, rows * p.cols, whole_block());
}
FLOAT_KERNELS(softmax_staged, SoftmaxParams, 1024, 1, softmax_staged<T>(p))
