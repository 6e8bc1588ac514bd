// The optimiser's step, for its own kernel and for the products that it is fused with.

template <typename T> struct Updater {
  const UpdateParams &p;
  T *w;
  int rule;
  T decay, rate, root_correction;

  // Reads the rate and the step from memory, and folds Adam's first correction into the rate.
  DEVICE explicit Updater(const UpdateParams &p)
      : p(p), w(p.w.as<T>()), rule(p.rule), decay(value_of<T>(p.decay)), rate(0), root_correction(1) {
    if (!w) return;
    rate = value_of<T>(p.rate_scale) * *p.rate.as<T>();
    if (rule != ADAM) return;
    T t = T(*p.step.as<int>()) + 1;
    rate = divide_fast(rate, -expm1(t * value_of<T>(p.log_beta[0])));
    root_correction = divide_fast(T(1), sqrt_fast(-expm1(t * value_of<T>(p.log_beta[1]))));
  }

  // Moves up to four parameters, from index i on, given their gradient.
  DEVICE void operator()(int i, const Quad<T> &gradient, int count) const {
    Quad<T> weights = load_quad(w + i, count), direction;
    auto decayed = [&] { return quad_of([&](int e) { return fma(decay, weights[e], gradient[e]); }); };
    if (rule == SGD) {
      direction = decayed();
    } else {
      Quad<T> m = load_quad(p.m.as<T>() + i, count), v = rule == ADAM ? load_quad(p.v.as<T>() + i, count) : Quad<T>{}, g = decayed();
      direction = m = quad_of([&](int e) { return fma(value_of<T>(p.beta[0]), m[e], value_of<T>(p.one_minus_beta[0]) * g[e]); });
      store_quad(p.m.as<T>() + i, m, count);
      if (rule == ADAM) {
        v = quad_of([&](int e) { return fma(value_of<T>(p.beta[1]), v[e], value_of<T>(p.one_minus_beta[1]) * g[e] * g[e]); });
        store_quad(p.v.as<T>() + i, v, count);
        direction = quad_of([&](int e) { return divide_fast(m[e], fma(sqrt_fast(v[e]), root_correction, value_of<T>(p.epsilon))); });
      }
    }
    store_quad(w + i, quad_of([&](int e) { return fma(-rate, direction[e], weights[e]); }), count);
  }
};

// update: one step for every parameter. For momentum, the host sets one_minus_beta[0] to 1.
template <typename T> DEVICE void update(const UpdateParams &p, Team team) {
  Updater<T> step(p);
  for (uint32_t i = 4 * team.rank; i < uint32_t(p.length); i += 4 * team.size) {
    int count = p.length - i;
    step(i, load_quad(p.g.as<T>() + i, count), count);
  }
}
TEAM_KERNELS(update, UpdateParams, 8, update<T>)
