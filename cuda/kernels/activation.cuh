// The activations and their derivatives. Every one maps NaN to NaN.

template <typename T> OUT_OF_LINE T activate_one(int kind, T slope, T u) {
  if (u != u) return u;
  switch (kind) {
  case TANH: return tanh(slope * u);
  case LOGISTIC: return 1 / (1 + exp(-u));
  case STEP: return u >= 0 ? 1 : 0;
  case SIGN: return u >= 0 ? 1 : -1;
  default: return fmin(fmax(slope * u + T(0.5), T(0)), T(1));
  }
}

template <typename T> DEVICE Quad<T> activate(const Activation &f, const Quad<T> &u) {
  if (f.kind == LINEAR) return u;
  if (f.kind == RELU) return quad_of([&](int i) { return u[i] < 0 ? T(0) : u[i]; });
  T slope = value_of<T>(f.slope);
  if (f.kind == EXPONENTIAL) return quad_of([&](int i) { return exp(slope * u[i]); });
  return quad_of([&](int i) { return activate_one(f.kind, slope, u[i]); });
}

// Returns x·f′, for the activation f with the output y.
template <typename T> DEVICE Quad<T> backprop(const Activation &f, const Quad<T> &x, const Quad<T> &y) {
  T slope = value_of<T>(f.slope);
  switch (f.kind) {
  case LINEAR: return x;
  case RELU: return quad_of([&](int i) { return x[i] * (y[i] > 0 ? T(1) : T(0)); });
  case TANH: return quad_of([&](int i) { return x[i] * (slope * (1 - y[i] * y[i])); });
  case LOGISTIC: return quad_of([&](int i) { return x[i] * (y[i] * (1 - y[i])); });
  case PIECEWISE: return quad_of([&](int i) { return x[i] * (y[i] > 0 && y[i] < 1 ? slope : T(0)); });
  default: return quad_of([&](int i) { return x[i] * 0; });
  }
}
