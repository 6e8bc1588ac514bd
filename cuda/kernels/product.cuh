// The tiled product behind GEMM, convolution and distances: C[i, j] = Σₖ term(A[i, k], B[j, k]).
//
// Its unit is the panel: 16 rows of a factor by 32 values of k. A warp loads one panel of each factor into registers,
// and a core (cores.cuh) puts them in shared memory in the form that it multiplies best. Lane 4g + c holds
// rows 2g and 2g + 1 of a panel, and of the product of two panels it holds those rows in columns 4c to 4c + 3.

struct Times {
  template <typename T> static DEVICE T add(T sum, T a, T b) { return fma(a, b, sum); }
};
struct SquaredDifference {
  template <typename T> static DEVICE T add(T sum, T a, T b) { return fma(a - b, a - b, sum); }
};

constexpr int PANEL_ROWS = 16, PANEL_DEPTH = 32, PRODUCT_WARPS = 8;

// A lane's value number i lies at k = lane_depth() + value_depth(i) in its panel.
DEVICE int lane_depth() { return lane_index() % 4 * 4; }
DEVICE int value_depth(int i) { return i / 4 * 16 + i % 4; }

// A lane's share of a panel, in the order that it was loaded: untangling it at once would wait for the loads.
template <typename T> struct Piece {
  T values[16];
  bool interleaved;

  DEVICE T at(int row, int i) const {
    T across = values[2 * i + row], along = values[8 * row + i]; // a choice of index would move the values out of registers
    return interleaved ? across : along;
  }

  template <int N> DEVICE void put(int first, const Vector<T, N> &v) { UNROLL for (int i = 0; i < N; i++) values[first + i] = v[i]; }
};

// Reads two neighbouring rows of a strided matrix. Like every reader, it gives 0 from k = end on, and repeats other
// rows in place of those past the last, whose results are dropped.
template <typename T> struct MatrixReader {
  enum Mode { SINGLY, ALONG, ACROSS }; // which way whole vectors can be loaded

  const Strided &s;
  const T *first;
  int next; // the distance to the second row
  Mode mode;

  DEVICE MatrixReader(const Strided &s, const Window *, int count, int batch, int row)
      : s(s), first(element<T>(s, batch, row < count ? row : 0, 0)), next(row + 1 < count ? s.row : 0), mode(SINGLY) {
    const T *matrix = element<T>(s, batch, 0, 0);
    if (s.col == 1 && s.row * sizeof(T) % 16 == 0 && aligned_for<Quad<T>>(matrix)) mode = ALONG;
    if (s.row == 1 && s.col % 2 == 0 && count % 2 == 0 && aligned_for<Pair<T>>(matrix)) mode = ACROSS;
  }

  DEVICE T at(int k) const { return first[k * s.col]; }

  DEVICE void load(Piece<T> &piece, int k, int end) const {
    const T *from = first + (k + lane_depth()) * s.col;
    bool whole = end - k >= PANEL_DEPTH;
    piece.interleaved = whole && mode == ACROSS;
    if (piece.interleaved) {
      UNROLL for (int i = 0; i < 8; i++) piece.put(2 * i, load_constant<Pair<T>>(from + value_depth(i) * s.col));
    } else if (whole && mode == ALONG) {
      UNROLL for (int i = 0; i < 16; i += 4) piece.put(i, load_constant<Quad<T>>(from + i / 8 * next + value_depth(i % 8)));
    } else {
      int left = end - k - lane_depth();
      UNROLL for (int i = 0; i < 16; i++) piece.values[i] = value_depth(i % 8) < left ? from[i / 8 * next + value_depth(i % 8) * s.col] : 0;
    }
  }
};

// A block's warps form a grid of WARPS_M × WARPS_N over its tile of C, each with PANELS_M × PANELS_N panel products.
// Warps that are left over form further slices, which take the next panels along k.
template <int WARPS_M_, int WARPS_N_, int PANELS_M_, int PANELS_N_> struct Tile {
  static constexpr int WARPS_M = WARPS_M_, WARPS_N = WARPS_N_, PANELS_M = PANELS_M_, PANELS_N = PANELS_N_;
  static constexpr int SLICES = PRODUCT_WARPS / (WARPS_M * WARPS_N), DEPTH = SLICES * PANEL_DEPTH;
  static constexpr int A_PANELS = WARPS_M * PANELS_M, B_PANELS = WARPS_N * PANELS_N; // in a slice
  static constexpr int ROWS = A_PANELS * PANEL_ROWS, COLS = B_PANELS * PANEL_ROWS;
  static_assert(A_PANELS == WARPS_M * WARPS_N && (B_PANELS == A_PANELS || SLICES == 1), "each warp loads for its own slice");

  // Where a slice's sums wait in shared memory. Every other pair of rows has its panels swapped, to spare the banks.
  static DEVICE int place(int slice, int row, int col) { return (slice * ROWS + row) * COLS + (col ^ (row & 2) * 8 % COLS); }
};
using Tile128x128 = Tile<2, 4, 4, 2>;
using Tile128x64 = Tile<2, 4, 4, 1>;
using Tile128x32 = Tile<4, 2, 2, 1>;
using Tile64x64 = Tile<1, 4, 4, 1>;
using Tile32x32 = Tile<1, 2, 2, 1>;
using Tile16x16 = Tile<1, 1, 1, 1>;

// One block's work: a tile of one matrix of the batch, over one part of k.
template <typename Core, typename Shape, typename ReaderA, typename ReaderB> struct TileProduct {
  using T = typename Core::Element;
  using Panel = typename Core::Panel;
  using Sums = Quad<T>[Shape::PANELS_M][Shape::PANELS_N][2];

  const ProductParams &p;
  const Window *window;
  int part, batch, top, left, begin, end;
  uint32_t warp, slice, panel_m, panel_n; // the first panels that this warp multiplies

  DEVICE TileProduct(const ProductParams &p, const Window *window, int block) : p(p), window(window) {
    left = peel(block, p.across) * Shape::COLS, top = peel(block, p.down) * Shape::ROWS;
    batch = peel(block, p.matrices), part = block;
    begin = part * p.span, end = begin + min(p.span, uint32_t(p.k - begin));
    warp = warp_index(), slice = warp / (Shape::WARPS_M * Shape::WARPS_N);
    panel_m = warp / Shape::WARPS_N % Shape::WARPS_M * Shape::PANELS_M, panel_n = warp % Shape::WARPS_N * Shape::PANELS_N;
  }

  DEVICE void accumulate(Sums &sums) const {
    uint32_t row = lane_index() / 4 * 2, length = end - begin, steps = (length + Shape::DEPTH - 1) / Shape::DEPTH;
    ReaderA a(p.a, window, p.m, batch, top + warp % Shape::A_PANELS * PANEL_ROWS + row);
    ReaderB b(p.b, window, p.n, batch, left + warp % Shape::B_PANELS * PANEL_ROWS + row);
    Piece<T> piece_a, piece_b;
    int rows = left + int(panel_n) * PANEL_ROWS < p.n ? p.m - top - panel_m * PANEL_ROWS : 0; // of C, from this warp's first on
    bool has_b = Shape::B_PANELS == Shape::A_PANELS || warp < Shape::B_PANELS;

    // Step −1 does not exist, since its offset wraps round to beyond any length.
    auto offset = [&](uint32_t step) { return step * Shape::DEPTH + slice * PANEL_DEPTH; };
    auto exists = [&](uint32_t step) { return offset(step) < length; };
    auto stage = [](uint32_t step) { return shared_memory<Panel>() + step % Core::STAGES * 2 * PRODUCT_WARPS; };
    auto load = [&](uint32_t step) {
      if (!exists(step)) return;
      a.load(piece_a, begin + offset(step), end);
      if (has_b) b.load(piece_b, begin + offset(step), end);
    };
    // The compiler must see that no path reaches the loads without using the last ones, or it waits between A's and B's.
    auto advance = [&](uint32_t step) {
      if (!exists(step)) return;
      Core::template prepare<true>(stage(step)[warp], piece_a);
      if (has_b) Core::template prepare<false>(stage(step)[PRODUCT_WARPS + warp], piece_b);
      load(step + 1);
    };
    auto multiply = [&](uint32_t step) {
      if (!exists(step) || rows <= 0) return;
      const Panel *panels = stage(step);
      Core::multiply(sums, panels + slice * Shape::A_PANELS + panel_m, panels + PRODUCT_WARPS + slice * Shape::B_PANELS + panel_n, rows);
    };

    // Each round multiplies one step, prepares the next and loads a third. In the largest tile, which has a multiprocessor to
    // itself, half of the warps multiply first, so that the tensor cores work while the other half prepare.
    bool multiply_first = Core::STAGES == 1 || (Shape::ROWS * Shape::COLS == 128 * 128 && warp >= PRODUCT_WARPS / 2);
    load(0);
    for (uint32_t step = 0; step <= steps; step++) {
      if (multiply_first) multiply(step - 1);
      if (Core::STAGES == 1) __syncthreads();
      advance(step);
      if (!multiply_first) multiply(step - 1);
      __syncthreads();
    }
  }

  // Splitting an infinity gives NaN, so a core that splits has each sum that is not finite taken again, term by term.
  DEVICE void mend(Quad<T> &sums, int row, int col) const {
    if (isfinite(sums[0] + sums[1] + sums[2] + sums[3])) return;
    UNROLL_BY(1) for (int e = 0; e < 4; e++) {
      ReaderA a(p.a, window, p.m, batch, row);
      ReaderB b(p.b, window, p.n, batch, col + e);
      T sum = 0;
      UNROLL_BY(1) for (int k = begin; k < end && sum == sum; k++) sum = fma(a.at(k), b.at(k), sum);
      UNROLL for (int i = 0; i < 4; i++) if (i == e && !isfinite(sums[i])) sums[i] = sum;
    }
  }

  // The sums pass through shared memory, which adds up the slices and lets each warp write whole rows.
  DEVICE void share(const Sums &sums) const {
    UNROLL for (int m = 0; m < Shape::PANELS_M; m++)
      UNROLL for (int n = 0; n < Shape::PANELS_N; n++)
        UNROLL for (int r = 0; r < 2; r++) {
          int row = (panel_m + m) * PANEL_ROWS + lane_index() / 4 * 2 + r, col = (panel_n + n) * PANEL_ROWS + lane_index() % 4 * 4;
          store_wide(shared_memory<T>() + Shape::place(slice, row, col), sums[m][n][r]);
        }
    __syncthreads();
  }

  static DEVICE Quad<T> shared_total(int row, int col) {
    Quad<T> total = load_wide<Quad<T>>(shared_memory<T>() + Shape::place(0, row, col));
    UNROLL for (int s = 1; s < Shape::SLICES; s++) {
      Quad<T> more = load_wide<Quad<T>>(shared_memory<T>() + Shape::place(s, row, col));
      total = quad_of([&](int e) { return total[e] + more[e]; });
    }
    return total;
  }

  // A thread takes four columns of every so many rows. Each part of k has a batch of results of its own.
  DEVICE void finish() const {
    constexpr int STEP = 4 * 32 * PRODUCT_WARPS / Shape::COLS;
    int first = 4 * threadIdx.x / Shape::COLS, c = 4 * threadIdx.x % Shape::COLS, rows = min(Shape::ROWS, p.m - top);
    int matrix = part * p.batch + batch, col = left + c;
    if (col >= p.n) return;
    if (p.simple) {
      SimpleFinisher<T, true> finisher(p, matrix, col);
      T check = 0;
      UNROLL_BY(4) for (int r = first; r < rows; r += STEP) {
        Quad<T> total = shared_total(r, c);
        check += (total[0] + total[1]) + (total[2] + total[3]);
        finisher(top + r, total);
      }
      if (!Core::SPLITS || isfinite(check)) return;
    }
    Finisher<T> finisher(p);
    UNROLL_BY(1) for (int r = first; r < rows; r += STEP) {
      Quad<T> total = shared_total(r, c);
      if (Core::SPLITS) mend(total, top + r, col);
      finisher(matrix, top + r, col, total);
    }
  }
};

template <typename Core, typename Shape, typename ReaderA, typename ReaderB>
DEVICE void tile_product(const ProductParams &p, const Window *window = nullptr) {
  if constexpr (HAS_TENSOR_CORES || !Core::SPLITS) {
    using Work = TileProduct<Core, Shape, ReaderA, ReaderB>;
    typename Work::Sums sums = {};
    Work(p, window, blockIdx.x).accumulate(sums);
    // The shuffle makes the compiler work the tile's place out afresh, instead of keeping it in registers through the loop.
    Work tile(p, window, shuffle(blockIdx.x, 0));
    tile.share(sums);
    tile.finish();
  }
}
