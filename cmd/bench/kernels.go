package main

import (
	"math"
	"math/rand/v2"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/tensor"
)

var kernelFamilies = []family{
	{
		pattern: "gemm/%dx%d^3", single: cubes[float32], double: cubes[float64],
		cpu: [][]int{{1, 1024}, {1, 256}, {256, 64}, {4096, 16}, {65536, 4}},
		gpu: [][]int{{1, 4096}, {256, 512}, {16384, 64}, {262144, 16}, {1048576, 4}},
	},
	{pattern: "gemm/%dx%dx%dx%d", single: gemm[float32], double: gemm[float64]},
	{
		pattern: "softmax/%dx%d", single: softmax[float32], double: softmax[float64],
		cpu: [][]int{{262144, 10}, {4096, 1000}},
		gpu: [][]int{{4194304, 10}, {65536, 1000}, {2048, 32768}},
	},
	{
		pattern: "conv/%dx%dx%d^2->%dk%d", single: conv[float32], double: conv[float64],
		cpu: [][]int{{128, 1, 28, 32, 3}, {128, 32, 14, 64, 3}, {8, 64, 56, 64, 3}},
		gpu: [][]int{{128, 1, 28, 32, 3}, {128, 32, 14, 64, 3}, {64, 64, 56, 64, 3}},
	},
	{pattern: "conv/%dx%dx%d^2->%dk%ds%d", single: conv[float32], double: conv[float64]},
}

// random returns normal random values, on the host and on the device.
func random[T tensor.Float](q *device.Queue, seed uint64, shape ...int) ([]T, tensor.Tensor[T]) {
	t := tensor.New[T](q, shape...)
	rng, values := rand.New(rand.NewPCG(seed, 0)), make([]T, t.Len())
	for i := range values {
		values[i] = T(rng.NormFloat64())
	}
	tensor.Write(q, t, values)
	return values, t
}

// kernelTrial records steps, and compares a sample of their output with want, which works in float64.
func kernelTrial[T tensor.Float](q *device.Queue, steps func(), out tensor.Tensor[T], want func(i int) float64) (trial, error) {
	program, err := q.Record(steps)
	if err != nil {
		return trial{}, err
	}
	program.Replay(1)
	got, err := tensor.Read(q, out)
	if err != nil {
		return trial{}, err
	}
	var e relativeError
	rng := rand.New(rand.NewPCG(0, 0))
	for range 1000 {
		i := rng.IntN(len(got))
		e.add(float64(got[i]), want(i))
	}
	t := trial{err: e.value(), tolerance: 1e-13, run: func(times int) error {
		program.Replay(times)
		return q.Sync()
	}}
	if device.TypeOf[T]() == device.Float32 {
		t.tolerance = 3e-6
	}
	return t, nil
}

func cubes[T tensor.Float](q *device.Queue, sizes []int) (trial, error) {
	return gemm[T](q, []int{sizes[0], sizes[1], sizes[1], sizes[1]})
}

func gemm[T tensor.Float](q *device.Queue, sizes []int) (trial, error) {
	batch, m, n, k := sizes[0], sizes[1], sizes[2], sizes[3]
	hostA, a := random[T](q, 1, batch, m, k)
	hostB, b := random[T](q, 2, batch, k, n)
	c := tensor.New[T](q, batch, m, n)
	t, err := kernelTrial(q, func() { tensor.MatMul(q, c, a, b) }, c, func(i int) (sum float64) {
		for j := range k {
			sum += float64(hostA[i/n*k+j]) * float64(hostB[(i/(m*n)*k+j)*n+i%n])
		}
		return sum
	})
	t.work, t.unit = 2*float64(c.Len())*float64(k), "GFLOP/s"
	return t, err
}

func softmax[T tensor.Float](q *device.Queue, sizes []int) (trial, error) {
	host, x := random[T](q, 1, sizes...)
	p, cols := tensor.New[T](q, sizes...), sizes[1]
	t, err := kernelTrial(q, func() { tensor.Softmax(q, p, x) }, p, func(i int) float64 {
		sum := 0.0
		for _, v := range host[i-i%cols:][:cols] {
			sum += math.Exp(float64(v))
		}
		return math.Exp(float64(host[i])) / sum
	})
	t.work, t.unit = 2*float64(p.Len()*device.TypeOf[T]().Size()), "GB/s"
	return t, err
}

// conv keeps channels last, as networks do between their layers.
func conv[T tensor.Float](q *device.Queue, sizes []int) (trial, error) {
	images, in, side, out, k, stride := sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], 1
	if len(sizes) > 5 {
		stride = sizes[5]
	}
	window := tensor.Same.Window(side, side, k, k, stride)
	pixels := window.OutH * window.OutW
	hostX, x := random[T](q, 1, images, side*side, in)
	hostW, w := random[T](q, 2, out, k*k, in)
	y := tensor.New[T](q, images, pixels, out)
	steps := func() { q.Run(device.Conv{Window: window, Y: y.View(q), X: x.View(q), W: w.View(q)}) }
	t, err := kernelTrial(q, steps, y, func(i int) (sum float64) {
		image, pixel, channel := i/out/pixels, i/out%pixels, i%out
		for j, weight := range hostW[channel*k*k*in:][:k*k*in] {
			r, c := pixel/window.OutW*stride-window.PadTop+j/in/k, pixel%window.OutW*stride-window.PadLeft+j/in%k
			if 0 <= r && r < side && 0 <= c && c < side {
				sum += float64(weight) * float64(hostX[((image*side+r)*side+c)*in+j%in])
			}
		}
		return sum
	})
	t.work, t.unit = 2*float64(y.Len())*float64(k*k*in), "GFLOP/s"
	return t, err
}
