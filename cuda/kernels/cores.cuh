// The two ways in which a tiled product multiplies panels.

// Ordinary arithmetic, for float64, for distances, and for cards without the tensor cores that SplitCore needs.
template <typename T, typename Term = Times> struct PlainCore {
  using Element = T;
  static constexpr int STAGES = 1;
  static constexpr bool SPLITS = false;

  struct Panel {
    T values[PANEL_DEPTH][PANEL_ROWS];
  };

  template <bool> static DEVICE void prepare(Panel &panel, const Piece<T> &piece) {
    int lane = lane_index();
    UNROLL for (int i = 0; i < 8; i++) store_wide(&panel.values[4 * i + lane % 4][lane / 4 * 2], Pair<T>{{piece.at(0, i), piece.at(1, i)}});
  }

  // In float32 the panels' product is summed apart, which keeps rounding errors from growing with k.
  template <int M, int N> static DEVICE void multiply(Quad<T> (&sums)[M][N][2], const Panel *a, const Panel *b, int) {
    constexpr bool APART = sizeof(T) == sizeof(float);
    Quad<T> run[M][N][2] = {};
    add_terms(APART ? run : sums, a, b);
    UNROLL for (int i = 0; i < M * N && APART; i++)
      UNROLL for (int e = 0; e < 8; e++) sums[i / N][i % N][e / 4][e % 4] += run[i / N][i % N][e / 4][e % 4];
  }

  template <int M, int N> static DEVICE void add_terms(Quad<T> (&sums)[M][N][2], const Panel *a, const Panel *b) {
    int lane = lane_index();
    UNROLL_BY(4) for (int k = 0; k < PANEL_DEPTH; k++)
      UNROLL for (int i = 0; i < M * N; i++) {
        Pair<T> x = load_wide<Pair<T>>(&a[i / N].values[k][lane / 4 * 2]);
        Quad<T> y = load_wide<Quad<T>>(&b[i % N].values[k][lane % 4 * 4]), (&rows)[2] = sums[i / N][i % N];
        UNROLL for (int r = 0; r < 2; r++) rows[r] = quad_of([&](int c) { return Term::add(rows[r][c], x[r], y[c]); });
      }
  }
};

// float32 products on the half-precision tensor cores, after Ootomo and Yokota (2022).
//
// Each row of a panel is scaled by the power of two that brings its largest value into [2¹⁴, 2¹⁵). A value is then
// hi + lo/2¹¹, for two halves that keep 22 bits or more of anything within 2²⁸ of that largest value, and a product is
// hi·hi + (hi·lo + lo·hi)/2¹¹. The tensor cores truncate their sums, so they add only one panel's terms.
struct SplitCore {
  using Element = float;
  static constexpr int STAGES = 2;
  static constexpr bool SPLITS = true;
  static constexpr float LO_SCALE = 2048;

  // A lane's operands for mma, for each half of the panel's depth. They pass through shared memory unchanged: mma sees the
  // rows and the values of k in another order than the matrix has, but in the same order for both factors.
  struct Fragment {
    Quad<uint32_t> hi[2], lo[2];
  };

  struct Panel {
    Quad<uint32_t> hi[2][32], lo[2][32];
    float scales[PANEL_ROWS];

    DEVICE Fragment fragment() const {
      int lane = lane_index();
      return {{hi[0][lane], hi[1][lane]}, {lo[0][lane], lo[1][lane]}};
    }
  };

  // For the left factor, a lane's two rows are mma's rows g and g + 8. For the right one, they go to two separate products.
  template <bool LEFT> static DEVICE void prepare(Panel &panel, const Piece<float> &piece) {
    int lane = lane_index();
    Fragment f;
    Pair<float> scales;
    UNROLL for (int row = 0; row < 2; row++) {
      float top = 0;
      UNROLL for (int i = 0; i < 8; i++) top = fmax(top, fabs(piece.at(row, i)));
      uint32_t exponent = max(__float_as_uint(fold_lanes(top, 4, Highest())) >> 23, 15u);
      float up = __uint_as_float((2 * 127 + 14 - exponent) << 23);
      scales[row] = __uint_as_float((exponent - 14) << 23);
      UNROLL for (int i = 0; i < 8; i += 2) {
        float x = up * piece.at(row, i), y = up * piece.at(row, i + 1);
        int word = LEFT ? i % 4 + row : 2 * row + i % 4 / 2;
        uint32_t hi = f.hi[i / 4][word] = pack_halves(x, y);
        f.lo[i / 4][word] = pack_halves((x - unpack_half(hi, 0)) * LO_SCALE, (y - unpack_half(hi, 1)) * LO_SCALE);
      }
    }
    UNROLL for (int half = 0; half < 2; half++) panel.hi[half][lane] = f.hi[half], panel.lo[half][lane] = f.lo[half];
    if (lane % 4 == 0) store_wide(&panel.scales[lane / 2], scales);
  }

  static DEVICE void multiply_pair(Quad<float> (&sums)[2], const Fragment &a, Pair<float> a_scales, const Fragment &b,
                                   Quad<float> b_scales) {
    float large[2][4] = {}, small[2][4] = {}; // for the even and the odd columns
    UNROLL for (int half = 0; half < 2; half++) {
      UNROLL for (int odd = 0; odd < 2; odd++) mma(small[odd], a.lo[half].at, b.hi[half].at + 2 * odd);
      UNROLL for (int odd = 0; odd < 2; odd++) mma(large[odd], a.hi[half].at, b.hi[half].at + 2 * odd);
      UNROLL for (int odd = 0; odd < 2; odd++) mma(small[odd], a.hi[half].at, b.lo[half].at + 2 * odd);
    }
    UNROLL for (int row = 0; row < 2; row++)
      UNROLL for (int col = 0; col < 4; col++) {
        int odd = col % 2, d = 2 * row + col / 2;
        sums[row][col] = fma(fma(small[odd][d], 1 / LO_SCALE, large[odd][d]), a_scales[row] * b_scales[col], sums[row][col]);
      }
  }

  // Leaves out the panels of a that lie past the given number of rows.
  template <int M, int N> static DEVICE void multiply(Quad<float> (&sums)[M][N][2], const Panel *a, const Panel *b, int rows) {
    constexpr bool AHEAD = N > 1; // narrower tiles lack the registers to load a panel early, and have the warps to hide the wait
    int lane = lane_index();
    Fragment right[N], next = a[0].fragment();
    Quad<float> right_scales[N];
    UNROLL for (int n = 0; n < N; n++) right[n] = b[n].fragment(), right_scales[n] = load_wide<Quad<float>>(&b[n].scales[lane % 4 * 4]);
    UNROLL for (int m = 0; m < M; m++) {
      Fragment left = AHEAD ? next : a[m].fragment();
      Pair<float> left_scales = load_wide<Pair<float>>(&a[m].scales[lane / 4 * 2]);
      if (AHEAD && m + 1 < M) next = a[m + 1].fragment();
      UNROLL for (int n = 0; n < N; n++) multiply_pair(sums[m][n], left, left_scales, right[n], right_scales[n]);
      if ((m + 1) * PANEL_ROWS >= rows) break; // also keeps the compiler from running so far ahead that registers spill
    }
  }
};
