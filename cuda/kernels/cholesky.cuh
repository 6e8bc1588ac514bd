// The steps of a blocked Cholesky solve that work on one diagonal block, of order TRIANGLE at most. Products do the rest.

// A lower triangle in shared memory, row after row.
template <typename T> struct Triangle {
  T *values = shared_memory<T>();

  DEVICE T &operator()(int row, int col) const { return values[row * (row + 1) / 2 + col]; }

  // Calls work(row, col) for the elements in and to the right of a column, with a warp for each row.
  template <typename Work> static DEVICE void each(int first, int order, Work work) {
    for (int row = first + threadIdx.x / 32; row < order; row += blockDim.x / 32)
      for (int col = first + lane_index(); col <= row; col += 32) work(row, col);
  }

  DEVICE void load(const CholeskyParams &p, int batch) const {
    each(0, p.order, [&](int row, int col) { (*this)(row, col) = *element<T>(p.triangle, batch, row, col); });
    __syncthreads();
  }
};

// cholesky_factor: a block replaces the lower triangle of one matrix by L, where L·Lᵀ is that matrix, and sets its
// entry of failed if a pivot is not positive. The first diagonal block also clears that entry.
// Columns are scaled only at the end, so each one costs a single barrier.
template <typename T> DEVICE void cholesky_factor(const CholeskyParams &p) {
  Triangle<T> a;
  a.load(p, blockIdx.x);
  bool failed = false;
  for (int j = 0; j < p.order; j++) {
    T pivot = a(j, j), inverse = 1 / pivot;
    failed |= !(pivot > 0);
    a.each(j + 1, p.order, [&](int row, int col) { a(row, col) = fma(-a(row, j) * inverse, a(col, j), a(row, col)); });
    __syncthreads();
  }
  a.each(0, p.order, [&](int row, int col) { *element<T>(p.triangle, blockIdx.x, row, col) = a(row, col) / sqrt(a(col, col)); });
  if (threadIdx.x == 0 && (failed || p.first)) p.failed.as<int>()[blockIdx.x] = failed;
}
FLOAT_KERNELS(cholesky_factor, CholeskyParams, 512, 1, cholesky_factor<T>(p))

// cholesky_substitute: replaces each row x of vectors by the solution of L·y = x, or of Lᵀ·y = x if transposed is set.
// Each matrix has p.blocks blocks. A warp holds a vector in its registers, with element i in lane i % 32.
template <typename T> DEVICE void cholesky_substitute(const CholeskyParams &p) {
  constexpr int SLOTS = (TRIANGLE + 31) / 32;
  int batch = blockIdx.x / p.blocks, warps = blockDim.x / 32, lane = lane_index(), last = p.order - 1;
  Triangle<T> l;
  l.load(p, batch);
  // Numbering the unknowns backwards makes Lᵀ a lower triangle too.
  auto place = [&](int i) { return p.transposed ? last - i : i; };
  auto entry = [&](int row, int col) { return p.transposed ? l(last - col, last - row) : l(row, col); };
  for (int v = blockIdx.x % p.blocks * warps + threadIdx.x / 32; v < p.count; v += p.blocks * warps) {
    T x[SLOTS], inverse[SLOTS];
    UNROLL for (int s = 0; s < SLOTS; s++) {
      int i = min(32 * s + lane, last);
      x[s] = *element<T>(p.vectors, batch, v, place(i)), inverse[s] = 1 / entry(i, i);
    }
    UNROLL for (int s = 0; s < SLOTS; s++)
      for (int j = 32 * s; j < min(32 * s + 32, p.order); j++) {
        T solved = shuffle(x[s] * inverse[s], j % 32);
        UNROLL for (int t = s; t < SLOTS; t++)
          if (int i = 32 * t + lane; i > j && i <= last) x[t] = fma(-entry(i, j), solved, x[t]);
      }
    UNROLL for (int s = 0; s < SLOTS; s++)
      if (int i = 32 * s + lane; i <= last) *element<T>(p.vectors, batch, v, place(i)) = x[s] * inverse[s];
  }
}
FLOAT_KERNELS(cholesky_substitute, CholeskyParams, 512, 1, cholesky_substitute<T>(p))
