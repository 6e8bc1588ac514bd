package cpu

import (
	"math"

	"github.com/warpfit/warpfit/device"
)

func init() {
	registerFloat(func(op device.GEMM) device.View { return op.C }, planGEMM[float32], planGEMM[float64])
	register(func(p *planner, op device.GEMMUpdate) task {
		return sequence(p.plan(op.GEMM), p.plan(op.Update))
	})
	registerFloat(func(op device.Update) device.View { return op.W }, planUpdate[float32], planUpdate[float64])
	registerFloat(func(op device.CholeskySolve) device.View { return op.A }, planCholesky[float32], planCholesky[float64])
	registerFloat(func(op device.Distances) device.View { return op.H }, planDistances[float32], planDistances[float64])
	registerFloat(func(op device.Reduce) device.View { return op.X }, planReduce[float32], planReduce[float64])
	registerFloat(func(op device.Softmax) device.View { return op.X }, planSoftmax[float32], planSoftmax[float64])
	registerFloat(func(op device.Conv) device.View { return op.Y }, planConv[float32], planConv[float64])
	registerFloat(func(op device.ConvGradInput) device.View { return op.DX }, planConvGradInput[float32], planConvGradInput[float64])
	registerFloat(func(op device.ConvGradWeights) device.View { return op.DW }, planConvGradWeights[float32], planConvGradWeights[float64])
	registerFloat(func(op device.Pool) device.View { return op.Y }, planPool[float32], planPool[float64])
	registerFloat(func(op device.PoolGrad) device.View { return op.DX }, planPoolGrad[float32], planPoolGrad[float64])
}

func eachRow(p *planner, v device.View, cost int, body func(b, r int)) task {
	return p.parallel(v.Batch*v.Rows, grainFor(cost), func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			body(i/v.Rows, i%v.Rows)
		}
	})
}

func planGEMM[T float](p *planner, op device.GEMM) task {
	c, a, b, bias, gate := matricesOf[T](op.C), matricesOf[T](op.A), matricesOf[T](op.B), matricesOf[T](op.Bias), matricesOf[T](op.Gate.Y)
	return eachRow(p, op.C, op.A.Cols*op.C.Cols, func(n, i int) {
		out, x := c.from(n, i, 0), a.from(n, i, 0)
		for j := range op.C.Cols {
			y, sum := b.from(n, 0, j), 0.0
			for k := range op.A.Cols {
				sum += float64(x[k*a.col] * y[k*b.row])
			}
			u := T(op.Alpha * sum)
			if op.Beta != 0 {
				u += T(op.Beta) * out[j]
			}
			if bias.data != nil {
				u += bias.from(n, 0, j)[0]
			}
			u = activate(op.Activation.Kind, T(op.Activation.Gain()), u)
			if gate.data != nil {
				u *= derivative(op.Gate.Activation.Kind, T(op.Gate.Activation.Gain()), gate.from(n, i, j)[0])
			}
			out[j] = u
		}
	})
}

func planUpdate[T float](p *planner, op device.Update) task {
	w, g, m, v, rate, step := elements[T](op.W), elements[T](op.G), elements[T](op.M), elements[T](op.V), elements[T](op.Rate), elements[int32](op.Step)
	return p.parallel(len(w), grainFor(4), func(_, lo, hi int) {
		eta, c1, c2 := T(op.RateScale)*rate[0], 1.0, 1.0
		if op.Rule == device.Adam {
			c1, c2 = 1-math.Pow(op.Beta1, float64(step[0])+1), 1-math.Pow(op.Beta2, float64(step[0])+1)
		}
		for i := lo; i < hi; i++ {
			d := g[i] + T(op.Decay)*w[i]
			switch op.Rule {
			case device.Momentum:
				m[i] = T(op.Beta1)*m[i] + d
				d = m[i]
			case device.Adam:
				m[i] = T(op.Beta1)*m[i] + T(1-op.Beta1)*d
				v[i] = T(op.Beta2)*v[i] + T(1-op.Beta2)*d*d
				d = T(float64(m[i]) / c1 / (math.Sqrt(float64(v[i])/c2) + op.Epsilon))
			}
			w[i] -= eta * d
		}
	})
}

func planCholesky[T float](p *planner, op device.CholeskySolve) task {
	as, bs, failed, n, k := matricesOf[T](op.A), matricesOf[T](op.B), elements[int32](op.Failed), op.A.Rows, op.B.Cols
	solve := func(a, b []T) int32 {
		for i := range n {
			for j := range i + 1 {
				s := a[i*n+j]
				for l := range j {
					s -= a[i*n+l] * a[j*n+l]
				}
				if j < i {
					a[i*n+j] = s / a[j*n+j]
				} else if a[i*n+i] = T(math.Sqrt(float64(s))); !(s > 0) {
					return 1
				}
			}
		}
		for c := range k {
			for i := range n {
				for j := range i {
					b[i*k+c] -= a[i*n+j] * b[j*k+c]
				}
				b[i*k+c] /= a[i*n+i]
			}
			for i := n - 1; i >= 0; i-- {
				b[i*k+c] /= a[i*n+i]
				for j := range i {
					b[j*k+c] -= a[i*n+j] * b[i*k+c]
				}
			}
		}
		return 0
	}
	return p.parallel(op.A.Batch, grainFor(n*n*n), func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			failed[i] = solve(as.from(i, 0, 0), bs.from(i, 0, 0))
		}
	})
}

func planDistances[T float](p *planner, op device.Distances) task {
	h, x, y := matricesOf[T](op.H), matricesOf[T](op.X), matricesOf[T](op.Y)
	return eachRow(p, op.H, op.H.Cols*op.X.Cols, func(b, i int) {
		for j := range op.H.Cols {
			u, v, sum := x.from(b, i, 0), y.from(b, j, 0), 0.0
			for k := range op.X.Cols {
				sum += float64((u[k] - v[k]) * (u[k] - v[k]))
			}
			if op.Gamma > 0 {
				sum = math.Exp(-op.Gamma * sum)
			}
			h.from(b, i, j)[0] = T(sum)
		}
	})
}

func accessors(v device.View) (get func(b, r, c int) float64, set func(b, r, c int, x float64)) {
	switch v.DType() {
	case device.Float32:
		return accessorsOf[float32](v)
	case device.Float64:
		return accessorsOf[float64](v)
	case device.Int32:
		return accessorsOf[int32](v)
	}
	return func(_, _, _ int) float64 { return 0 }, nil
}

func accessorsOf[T device.Element](v device.View) (get func(b, r, c int) float64, set func(b, r, c int, x float64)) {
	m := matricesOf[T](v)
	return func(b, r, c int) float64 { return float64(m.from(b, r, c)[0]) }, func(b, r, c int, x float64) { m.from(b, r, c)[0] = T(x) }
}

func planReduce[T float](p *planner, op device.Reduce) task {
	get, set := accessors(op.Out)
	xs, ys := matricesOf[T](op.X), matricesOf[T](op.Y)
	return eachRow(p, op.X, op.X.Cols, func(b, r int) {
		x, y, result, place := xs.from(b, r, 0), ys.from(b, r, 0), 0.0, 0
		if op.Accumulate {
			result = get(b, r, 0)
		}
		for c := range op.X.Cols {
			switch v, largest := float64(x[c*xs.col]), op.Reduction == device.Max || op.Reduction == device.ArgMax; {
			case op.Reduction == device.Sum:
				result += v
			case op.Reduction == device.Dot:
				result += v * float64(y[c*ys.col])
			case c == 0 || result == result && (v != v || largest && v > result || !largest && v < result):
				result, place = v, c
			}
		}
		if op.Reduction >= device.ArgMax {
			result = float64(place)
		}
		set(b, r, 0, result)
	})
}

func planSoftmax[T float](p *planner, op device.Softmax) task {
	outs, xs, labels, loss, n := elements[T](op.Out), elements[T](op.X), elements[int32](op.Labels), elements[T](op.Loss), op.X.Cols
	return eachRow(p, op.X, n, func(b, r int) {
		r += b * op.X.Rows
		out, x, top, sum, scale := outs[r*n:][:n], xs[r*n:][:n], xs[r*n], 0.0, 1.0
		for _, v := range x {
			top = max(top, v)
		}
		for _, v := range x {
			sum += math.Exp(float64(v - top))
		}
		label := -1
		if labels != nil {
			label, scale, loss[r] = int(labels[r]), op.Scale, T(math.NaN())
			if label >= 0 && label < n {
				loss[r] = T(math.Log(sum) - float64(x[label]-top))
			}
		}
		for c, v := range x {
			out[c] = T(scale * (math.Exp(float64(v-top))/sum - indicator[float64](c == label)))
		}
	})
}

// taps calls visit with each output pixel, tap and input pixel that the window joins.
func taps(w device.Window, visit func(out, tap, in int)) {
	for out := range w.OutH * w.OutW {
		tapsOf(w, out, func(tap, in int) { visit(out, tap, in) })
	}
}

func tapsOf(w device.Window, out int, visit func(tap, in int)) {
	top, left := out/w.OutW*w.StrideH-w.PadTop, out%w.OutW*w.StrideW-w.PadLeft
	for i := max(0, -top); i < min(w.KernelH, w.InH-top); i++ {
		for j := max(0, -left); j < min(w.KernelW, w.InW-left); j++ {
			visit(i*w.KernelW+j, (top+i)*w.InW+left+j)
		}
	}
}

func planConv[T float](p *planner, op device.Conv) task {
	y, x, w, bias := matricesOf[T](op.Y), matricesOf[T](op.X), matricesOf[T](op.W), elements[T](op.Bias)
	return eachRow(p, op.Y, op.W.Len(), func(b, out int) {
		for o := range op.Y.Cols {
			var sum T
			tapsOf(op.Window, out, func(tap, in int) {
				weights := w.from(o, tap, 0)
				for c, v := range x.from(b, in, 0)[:op.X.Cols] {
					sum += v * weights[c]
				}
			})
			if bias != nil {
				sum += bias[o]
			}
			y.from(b, out, o)[0] = activate(op.Activation.Kind, T(op.Activation.Gain()), sum)
		}
	})
}

func planConvGradInput[T float](p *planner, op device.ConvGradInput) task {
	dx, dy, w, gate := matricesOf[T](op.DX), matricesOf[T](op.DY), matricesOf[T](op.W), matricesOf[T](op.Gate.Y)
	return p.parallel(op.DX.Batch, 1, func(_, b, _ int) {
		image := dx.from(b, 0, 0)[:op.DX.Rows*op.DX.Cols]
		clear(image)
		taps(op.Window, func(out, tap, in int) {
			for o, d := range dy.from(b, out, 0)[:op.DY.Cols] {
				for c, v := range w.from(o, tap, 0)[:op.DX.Cols] {
					image[in*op.DX.Cols+c] += d * v
				}
			}
		})
		if gate.data != nil {
			for i, y := range gate.from(b, 0, 0)[:len(image)] {
				image[i] *= derivative(op.Gate.Activation.Kind, T(op.Gate.Activation.Gain()), y)
			}
		}
	})
}

func planConvGradWeights[T float](p *planner, op device.ConvGradWeights) task {
	dw, dy, x := matricesOf[T](op.DW), matricesOf[T](op.DY), matricesOf[T](op.X)
	return p.parallel(op.DW.Batch, 1, func(_, o, _ int) {
		filter := dw.from(o, 0, 0)[:op.DW.Rows*op.DW.Cols]
		clear(filter)
		for b := range op.X.Batch {
			taps(op.Window, func(out, tap, in int) {
				d := dy.from(b, out, o)[0]
				for c, v := range x.from(b, in, 0)[:op.X.Cols] {
					filter[tap*op.X.Cols+c] += d * v
				}
			})
		}
	})
}

func planPool[T float](p *planner, op device.Pool) task {
	y, x := matricesOf[T](op.Y), matricesOf[T](op.X)
	return eachRow(p, op.Y, op.Y.Cols, func(b, out int) {
		for c := range op.Y.Cols {
			sum, top, count := T(0), T(math.Inf(-1)), T(0)
			tapsOf(op.Window, out, func(_, in int) {
				v := x.from(b, in, c)[0]
				sum, top, count = sum+v, max(top, v), count+1
			})
			if op.Average {
				top = sum / count
			}
			y.from(b, out, c)[0] = top
		}
	})
}

func planPoolGrad[T float](p *planner, op device.PoolGrad) task {
	dx, dy, x, y := matricesOf[T](op.DX), matricesOf[T](op.DY), matricesOf[T](op.Pool.X), matricesOf[T](op.Pool.Y)
	return p.parallel(op.DX.Batch, 1, func(_, b, _ int) {
		image := dx.from(b, 0, 0)[:op.DX.Rows*op.DX.Cols]
		clear(image)
		for out := range op.DY.Rows {
			var count T
			tapsOf(op.Pool.Window, out, func(_, _ int) { count++ })
			for c := range op.DY.Cols {
				d := dy.from(b, out, c)[0]
				tapsOf(op.Pool.Window, out, func(_, in int) {
					if op.Pool.Average {
						image[in*op.DX.Cols+c] += d / count
					} else if x.from(b, in, c)[0] == y.from(b, out, c)[0] {
						image[in*op.DX.Cols+c] += d
						d = 0
					}
				})
			}
		}
		for i := range image {
			image[i] *= derivative(op.Gate.Kind, T(op.Gate.Gain()), x.from(b, 0, 0)[i])
		}
	})
}
