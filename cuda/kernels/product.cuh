// The tiled product behind GEMM, convolution and distances: C[i, j] = Σₖ term(A[i, k], B[j, k]).
//
// Its unit is the panel: 16 rows of a factor by 32 values of k. A warp loads one panel of each factor into registers,
// and a core (cores.cuh) puts them in shared memory in the form that it multiplies best. Lane 4g + c holds
// rows 2g and 2g + 1 of a panel, and of the product of two panels it holds those rows in columns 4c to 4c + 3.

// Turns sums into results: scaling, bias, activation and gate, or an optimiser's step.
template <typename T> struct Finisher {
  const ProductParams &p;
  Updater<T> step;
  T alpha;

  DEVICE explicit Finisher(const ProductParams &p) : p(p), step(p.update), alpha(value_of<T>(p.alpha)) {}

  DEVICE Quad<T> scaled(const Quad<T> &sums) const { return quad_of([&](int i) { return alpha * sums[i]; }); }

  DEVICE void operator()(int batch, int row, int col, const Quad<T> &sums) const {
    int count = p.n - col;
    if (step.w) return step(row * p.n + col, scaled(sums), count);
    T *c = element<T>(p.c, batch, row, col), beta = value_of<T>(p.beta);
    Quad<T> bias = load_operand<T>(p.bias, batch, 0, col, count), gate = load_operand<T>(p.gate, batch, row, col, count);
    Quad<T> u = quad_of([&](int i) { return fma(alpha, sums[i], bias[i]); });
    if (beta != 0) {
      Quad<T> old = load_quad(c, count);
      u = quad_of([&](int i) { return fma(beta, old[i], u[i]); });
    }
    u = activate(p.activation, u);
    store_quad(c, p.gate.data ? backprop(p.gating, u, gate) : u, count);
  }
};

struct Times {
  template <typename T> static DEVICE T add(T sum, T a, T b) { return fma(a, b, sum); }
};
struct SquaredDifference {
  template <typename T> static DEVICE T add(T sum, T a, T b) { return fma(a - b, a - b, sum); }
};

constexpr int PANEL_ROWS = 16, PANEL_DEPTH = 32, PRODUCT_WARPS = 8;

// The place along k of a lane's value number i, from the start of the panel.
DEVICE int depth_of(int i) { return lane_index() % 4 * 4 + i / 4 * 16 + i % 4; }

// A lane's share of a panel, in the order that it was loaded: untangling it at once would wait for the loads.
template <typename T> struct Piece {
  T values[16];
  bool interleaved;

  DEVICE T at(int row, int i) const { return interleaved ? values[2 * i + row] : values[8 * row + i]; }

  template <int N> DEVICE void put(int first, const Vector<T, N> &v) { UNROLL for (int i = 0; i < N; i++) values[first + i] = v[i]; }
};

// Reads two neighbouring rows of a strided matrix. Like every reader, it gives 0 from k = end on, and repeats other
// rows in place of those past the last, whose results are dropped.
template <typename T> struct MatrixReader {
  const T *rows[2];
  int stride;
  bool along, across; // which way whole vectors can be loaded

  DEVICE MatrixReader(const Strided &s, const Window *, int count, int batch, int row) : stride(s.col) {
    const T *first = element<T>(s, batch, 0, 0);
    along = s.col == 1 && s.row * sizeof(T) % 16 == 0 && aligned_for<Quad<T>>(first);
    across = s.row == 1 && s.col % 2 == 0 && count % 2 == 0 && aligned_for<Pair<T>>(first);
    rows[0] = first + (row < count ? row : 0) * s.row;
    rows[1] = first + min(row + 1, count - 1) * s.row;
  }

  DEVICE T at(int row, int k) const { return rows[row][k * stride]; }

  DEVICE void load(Piece<T> &piece, int k, int end) const {
    bool whole = end - k >= PANEL_DEPTH;
    piece.interleaved = whole && across;
    if (piece.interleaved) {
      UNROLL for (int i = 0; i < 8; i++) piece.put(2 * i, wide<Pair<T>>(rows[0] + (k + depth_of(i)) * stride));
    } else if (whole && along) {
      UNROLL for (int i = 0; i < 16; i += 4) piece.put(i, wide<Quad<T>>(rows[i / 8] + k + depth_of(i % 8)));
    } else {
      UNROLL for (int i = 0; i < 16; i++) piece.values[i] = depth_of(i % 8) < end - k ? at(i / 8, k + depth_of(i % 8)) : 0;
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

  // Where a slice's sums wait in shared memory. Every other pair of rows has its panels swapped, to spare the banks.
  static DEVICE int place(int slice, int row, int col) { return (slice * ROWS + row) * COLS + (col ^ (row & 2) * 8 % COLS); }
};
using Tile128x128 = Tile<2, 4, 4, 2>;
using Tile128x64 = Tile<4, 2, 2, 2>;
using Tile128x32 = Tile<4, 2, 2, 1>;
using Tile64x64 = Tile<2, 2, 2, 2>;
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
  int warp, slice, panel_m, panel_n; // the first panels that this warp multiplies

  DEVICE TileProduct(const ProductParams &p, const Window *window) : p(p), window(window) {
    int rest = blockIdx.x;
    left = peel(rest, p.across) * Shape::COLS, top = peel(rest, p.down) * Shape::ROWS;
    part = rest / p.batch, batch = rest % p.batch;
    begin = part * p.span, end = begin + min(p.span, uint32_t(p.k - begin));
    warp = threadIdx.x / 32, slice = warp / (Shape::WARPS_M * Shape::WARPS_N);
    panel_m = warp / Shape::WARPS_N % Shape::WARPS_M * Shape::PANELS_M, panel_n = warp % Shape::WARPS_N * Shape::PANELS_N;
  }

  DEVICE void accumulate(Sums &sums) const {
    int row = lane_index() / 4 * 2, length = end - begin, steps = (length + Shape::DEPTH - 1) / Shape::DEPTH;
    ReaderA a(p.a, window, p.m, batch, top + warp % Shape::A_PANELS * PANEL_ROWS + row);
    ReaderB b(p.b, window, p.n, batch, left + warp % Shape::B_PANELS * PANEL_ROWS + row);
    Piece<T> piece_a, piece_b;
    int slice_a = warp / Shape::A_PANELS, slice_b = warp / Shape::B_PANELS;

    auto offset = [](int step, int slice) { return uint32_t(step) * Shape::DEPTH + slice * PANEL_DEPTH; };
    auto exists = [&](int step, int slice) { return slice < Shape::SLICES && offset(step, slice) < uint32_t(length); };
    auto stage = [](int step) { return shared_memory<Panel>() + step % Core::STAGES * 2 * PRODUCT_WARPS; };
    auto load = [&](int step) {
      if (exists(step, slice_a)) a.load(piece_a, begin + offset(step, slice_a), end);
      if (exists(step, slice_b)) b.load(piece_b, begin + offset(step, slice_b), end);
    };
    auto prepare = [&](int step) {
      if (exists(step, slice_a)) Core::template prepare<true>(stage(step)[warp], piece_a);
      if (exists(step, slice_b)) Core::template prepare<false>(stage(step)[PRODUCT_WARPS + warp], piece_b);
    };
    auto multiply = [&](int step) {
      if (step < 0 || !exists(step, slice)) return;
      const Panel *panels = stage(step);
      Core::multiply(sums, panels + slice * Shape::A_PANELS + panel_m, panels + PRODUCT_WARPS + slice * Shape::B_PANELS + panel_n);
    };

    // Each round multiplies one step, prepares the next and loads a third. In the largest tile, which has a multiprocessor to
    // itself, half of the warps multiply first, so that the tensor cores work while the other half prepare.
    bool multiply_first = Core::STAGES == 1 || (Shape::ROWS * Shape::COLS == 128 * 128 && warp >= PRODUCT_WARPS / 2);
    load(0);
    for (int step = 0; step <= steps; step++) {
      if (multiply_first) multiply(step - 1);
      if (Core::STAGES == 1) __syncthreads();
      prepare(step);
      load(step + 1);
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
      UNROLL_BY(1) for (int k = begin; k < end && sum == sum; k++) sum = fma(a.at(0, k), b.at(0, k), sum);
      UNROLL for (int i = 0; i < 4; i++) if (i == e && !isfinite(sums[i])) sums[i] = sum;
    }
  }

  // Passes the sums through shared memory, which adds up the slices and lets each warp write whole rows.
  DEVICE void finish(const Sums &sums) const {
    T *stage = shared_memory<T>();
    UNROLL for (int m = 0; m < Shape::PANELS_M; m++)
      UNROLL for (int n = 0; n < Shape::PANELS_N; n++)
        UNROLL for (int r = 0; r < 2; r++) {
          int row = (panel_m + m) * PANEL_ROWS + lane_index() / 4 * 2 + r, col = (panel_n + n) * PANEL_ROWS + lane_index() % 4 * 4;
          wide<Quad<T>>(stage + Shape::place(slice, row, col)) = sums[m][n][r];
        }
    Finisher<T> finisher(p);
    __syncthreads();
    UNROLL_BY(1) for (int i = 4 * threadIdx.x; i < Shape::ROWS * Shape::COLS; i += 4 * 32 * PRODUCT_WARPS) {
      int r = i / Shape::COLS, c = i % Shape::COLS, row = top + r, col = left + c;
      if (row >= p.m || col >= p.n) continue;
      Quad<T> total = wide<Quad<T>>(stage + Shape::place(0, r, c));
      UNROLL for (int s = 1; s < Shape::SLICES; s++) {
        Quad<T> more = wide<Quad<T>>(stage + Shape::place(s, r, c));
        total = quad_of([&](int e) { return total[e] + more[e]; });
      }
      if (Core::SPLITS) mend(total, row, col);
      if (p.partials)
        store_quad(p.partials.as<T>() + (((part * p.batch + batch) * p.m + row) * p.n + col), total, p.n - col);
      else
        finisher(batch, row, col, total);
    }
  }
};

template <typename Core, typename Shape, typename ReaderA, typename ReaderB>
DEVICE void tile_product(const ProductParams &p, const Window *window = nullptr) {
  if constexpr (HAS_TENSOR_CORES || !Core::SPLITS) {
    TileProduct<Core, Shape, ReaderA, ReaderB> tile(p, window);
    typename decltype(tile)::Sums sums = {};
    tile.accumulate(sums);
    tile.finish(sums);
  }
}

// join_parts: adds the partial sums of a product whose blocks shared out k, in float64, and finishes it.
template <typename T> DEVICE void join_parts(const ProductParams &p, Team team) {
  Finisher<T> finisher(p);
  int lanes = 1 << p.lane_shift;
  each_group(p.batch * p.m * p.across.by, p.lane_shift, team, [&](int batch, int member, bool live) {
    int col = 4 * peel(batch, p.across), row = peel(batch, p.down);
    Quad<double> total = {};
    for (int first = member; first < p.parts; first += 4 * lanes) {
      Quad<T> sums[4];
      UNROLL for (int i = 0; i < 4; i++) {
        int part = first + i * lanes;
        sums[i] = load_quad(p.partials.as<T>() + (((part * p.batch + batch) * p.m + row) * p.n + col), part < p.parts ? p.n - col : 0);
      }
      UNROLL for (int e = 0; e < 4; e++) total[e] += (sums[0][e] + sums[1][e]) + (sums[2][e] + sums[3][e]);
    }
    total = fold_lanes(total, lanes, Add());
    if (live && member == 0) finisher(batch, row, col, convert<T>(total));
  });
}
TEAM_KERNELS(join_parts, ProductParams, 4, join_parts<T>)
