// The cells of sorted sets, and sums over them.

// A warp's tile of the rows of one set.
struct CellTile {
  int set, tile, depth;
  uint32_t begin, end;
  const int *splits;

  DEVICE CellTile(const CellParams &p, int item) : set(item) {
    tile = peel(set, p.tiles), depth = p.depths.as<int>()[set];
    begin = tile * p.span, end = min(begin + p.span, uint32_t(p.size));
    splits = p.splits.as<int>() + set * p.size;
  }

  DEVICE int split(uint32_t row) const { return row < end ? splits[row] : -1; }
  DEVICE bool starts_cell(int split) const { return split >= 0 && split <= depth; }
};

// cells_count: counts the cells that start in each tile, and its rows that are present.
KERNEL(cells_count_any, CellParams, TEAM_THREADS, 8) {
  each_group(p.batch * p.tiles.by, 5, whole_grid(), [&](int item, int lane, bool) {
    CellTile t(p, item);
    Pair<int> counts = {};
    UNROLL_BY(4) for (uint32_t row = t.begin + lane; row < t.end; row += 32) {
      counts[0] += t.starts_cell(t.splits[row]);
      counts[1] += t.splits[row] >= 0;
    }
    counts = fold_lanes(counts, 32, Add());
    if (lane == 0) p.counts.as<Pair<int>>()[item] = counts;
  });
}

// cells_list: numbers a tile's cells after those of the tiles before it, and marks its share of the cells that are not needed.
KERNEL(cells_list_any, CellParams, TEAM_THREADS, 8) {
  each_group(p.batch * p.tiles.by, 5, whole_grid(), [&](int item, int lane, bool) {
    CellTile t(p, item);
    Quad<int> sums = {};
    UNROLL_BY(4) for (int other = lane; other < int(p.tiles.by); other += 32) {
      Pair<int> counts = p.counts.as<Pair<int>>()[item - t.tile + other];
      sums[0] += other < t.tile ? counts[0] : 0, sums[1] += counts[0], sums[2] += counts[1];
    }
    sums = fold_lanes(sums, 32, Add());
    int earlier = sums[0], needed = sums[1], present = sums[2];

    auto list = [&](int cell, int start, int split) {
      if (cell <= p.room) p.starts.as<int>()[t.set * (p.room + 1) + cell] = start;
      if (cell < p.room && p.cell_splits) p.cell_splits.as<int>()[t.set * p.room + cell] = split;
    };
    for (uint32_t row = t.begin + lane; row - lane < t.end; row += 32) {
      int split = t.split(row);
      uint32_t starters = lanes_where(t.starts_cell(split));
      int cell = earlier + __popc(starters & lanes_below()) + t.starts_cell(split) - 1;
      if (t.starts_cell(split)) list(cell, row, split);
      if (p.parents && row < t.end) p.parents.as<int>()[t.set * p.size + row] = split >= 0 && cell < p.room ? t.set * p.room + cell : -1;
      earlier += __popc(starters);
    }
    for (uint32_t cell = max(t.begin, uint32_t(needed)) + lane; cell < min(t.begin + p.span, p.room + 1u); cell += 32)
      list(cell, present, -1);
  });
}

// Four columns of one run of rows.
template <typename T> struct Segment {
  const SegmentParams &p;
  const T *x;
  int index, col, start, end;

  DEVICE Segment(const SegmentParams &p, int item) : p(p), index(item) {
    col = 4 * peel(index, p.quads);
    int set = quotient(index, p.segments);
    const int *starts = p.starts.as<int>() + index + set;
    start = min(max(starts[0], 0), p.size), end = min(max(starts[1], start), p.size);
    x = p.x.as<T>() + set * p.size * p.cols;
  }

  // Whole warps call this, and each group of lanes that is wanted sums its own segment.
  DEVICE void sum(int lanes, bool wanted) const {
    int member = lane_index() & (lanes - 1), count = p.cols - col;
    Quad<double> total = {};
    double weights = 0;
    for (uint32_t first = start + member; wanted && first < uint32_t(end); first += 4 * lanes) {
      Quad<T> rows[4], weight;
      UNROLL for (int i = 0; i < 4; i++) {
        uint32_t row = first + i * lanes;
        rows[i] = load_quad(x + (row * p.cols + col), row < uint32_t(end) ? count : 0);
        weight[i] = !p.centroids ? 1 : row < uint32_t(end) ? x[row * p.cols + p.cols - 1] : 0;
      }
      UNROLL for (int i = 0; i < 4; i++) {
        weights += weight[i];
        total = quad_of([&](int e) { return fma(double(weight[i]), double(rows[i][e]), total[e]); });
      }
    }
    total = fold_lanes(total, lanes, Add()), weights = fold_lanes(weights, lanes, Add());
    if (!wanted || member != 0) return;
    if (p.centroids) total = quad_of([&](int e) { return e == count - 1 ? weights : weights > 0 ? total[e] / weights : 0; });
    if (p.out_type == FLOAT64)
      store_quad(p.out.as<double>() + (index * p.cols + col), total, count);
    else
      store_quad(p.out.as<float>() + (index * p.cols + col), convert<float>(total), count);
  }
};

// segment_sum: a group of lanes for each segment, of a size that suits the mean. Far longer segments get the whole warp in turn.
template <typename T> DEVICE void segment_sum(const SegmentParams &p, Team team) {
  int lanes = 1 << p.lane_shift;
  each_group(p.items, p.lane_shift, team, [&](int item, int member, bool live) {
    Segment<T> segment(p, item);
    bool lengthy = live && segment.end - segment.start > 32 * lanes;
    segment.sum(lanes, live && !lengthy);
    for (uint32_t waiting = lanes_where(lengthy && member == 0); waiting; waiting &= waiting - 1)
      Segment<T>(p, shuffle(item, __ffs(waiting) - 1)).sum(32, true);
  });
}
TEAM_KERNELS(segment_sum, SegmentParams, 4, segment_sum<T>)
