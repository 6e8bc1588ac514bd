// Matrix products and distances: tiled, or straight from memory where tiles would stand mostly empty.

constexpr int PRODUCT_THREADS = 32 * PRODUCT_WARPS;

template <typename Core, typename Shape> DEVICE void tiled_gemm(const ProductParams &p) {
  using Reader = MatrixReader<typename Core::Element>;
  tile_product<Core, Shape, Reader, Reader>(p);
}

#define SPLIT_GEMM(shape, blocks) KERNEL(gemm_##shape##_split_float32, ProductParams, PRODUCT_THREADS, blocks) { tiled_gemm<SplitCore, Tile##shape>(p); }
SPLIT_GEMM(128x128, 1)
SPLIT_GEMM(128x32, 2)
SPLIT_GEMM(64x64, 2)
SPLIT_GEMM(32x32, 2)
SPLIT_GEMM(16x16, 2)
FLOAT_KERNELS(gemm_64x64, ProductParams, PRODUCT_THREADS, 1, tiled_gemm<PlainCore<T>, Tile64x64>(p))
FLOAT_KERNELS(gemm_16x16, ProductParams, PRODUCT_THREADS, 2, tiled_gemm<PlainCore<T>, Tile16x16>(p))
FLOAT_KERNELS(distances_64x64, ProductParams, PRODUCT_THREADS, 1, tiled_gemm<PlainCore<T, SquaredDifference>, Tile64x64>(p))

// Adds the terms of up to four values of k to the sums for ROWS rows and four columns.
template <typename Term, typename T, int ROWS>
DEVICE void add_terms(Quad<T> (&sums)[ROWS], const Quad<T> (&a)[ROWS], const T *b, int n_stride, int k_stride, int cols, int depth) {
  Quad<T> block[4];
  if (k_stride == 1) {
    UNROLL for (int j = 0; j < 4; j++) block[j] = load_quad(b + j * n_stride, j < cols ? depth : 0);
    UNROLL for (int i = 0; i < 16 * ROWS; i++) sums[i / 16][i % 4] = Term::add(sums[i / 16][i % 4], a[i / 16][i / 4 % 4], block[i % 4][i / 4 % 4]);
  } else {
    UNROLL for (int k = 0; k < 4; k++) block[k] = load_quad(b + k * k_stride, k < depth ? cols : 0, n_stride);
    UNROLL for (int i = 0; i < 16 * ROWS; i++) sums[i / 16][i % 4] = Term::add(sums[i / 16][i % 4], a[i / 16][i / 4 % 4], block[i / 4 % 4][i % 4]);
  }
}

// A group of lanes shares out k for four columns of ROWS rows, which lie p.down rows apart so that neighbouring
// groups write neighbouring memory.
template <typename T, int ROWS, typename Term = Times> DEVICE void direct_product(const ProductParams &p, Team team) {
  Finisher<T> finisher(p);
  int lanes = 1 << p.lane_shift, k_end = p.k, a_stride = p.a.col, n_stride = p.b.row, k_stride = p.b.col;
  each_group(p.batch * p.down.by * p.across.by, p.lane_shift, team, [&](int batch, int member, bool live) {
    int col = 4 * peel(batch, p.across), row = peel(batch, p.down), cols = p.n - col;
    const T *a[ROWS], *b = element<T>(p.b, batch, col, 0);
    UNROLL for (int r = 0; r < ROWS; r++) a[r] = element<T>(p.a, batch, min(row + r * int(p.down.by), p.m - 1), 0);
    Quad<T> sums[ROWS] = {};
    for (int k = 4 * member; live && k < k_end; k += 4 * lanes) {
      Quad<T> left[ROWS];
      UNROLL for (int r = 0; r < ROWS; r++) left[r] = load_quad(a[r] + k * a_stride, k_end - k, a_stride);
      add_terms<Term>(sums, left, b + k * k_stride, n_stride, k_stride, cols, k_end - k);
    }
    UNROLL for (int r = 0; r < ROWS; r++) sums[r] = fold_lanes(sums[r], lanes, Add());
    UNROLL_BY(1) for (int r = 0; live && member == 0 && r < ROWS && row < p.m; r++, row += p.down.by) {
      finisher(batch, row, col, sums[0]);
      sums[0] = sums[ROWS - 1];
    }
  });
}

// gemm_dots: few results with a long k. gemm_shallow: a short k, as in batches of tiny matrices.
TEAM_KERNELS(gemm_dots, ProductParams, 6, direct_product<T, 1>)
TEAM_KERNELS(gemm_shallow, ProductParams, 6, direct_product<T, 2>)
TEAM_KERNELS(distances_shallow, ProductParams, 6, direct_product<T, 2, SquaredDifference>)

// gemm_outer: the update whose gradient is a column times a row, as in training on one sample at a time.
// A thread keeps four elements of the row, and takes every p.down-th element of the column.
template <typename T> DEVICE void outer_update(const ProductParams &p, Team team) {
  Finisher<T> finisher(p);
  const T *a = p.a.data.as<T>();
  int m = p.m, n = p.n, a_stride = p.a.row, down = p.down.by;
  for (uint32_t item = team.rank; item < down * p.across.by; item += team.size) {
    int row = item, col = 4 * peel(row, p.across);
    Quad<T> b = load_quad(element<T>(p.b, 0, col, 0), n - col, p.b.row);
    for (; row < m; row += down) {
      T x = a[row * a_stride];
      finisher.step(row * n + col, finisher.scaled(quad_of([&](int i) { return x * b[i]; })), n - col);
    }
  }
}
TEAM_KERNELS(gemm_outer, ProductParams, 6, outer_update<T>)
