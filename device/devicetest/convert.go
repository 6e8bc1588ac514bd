package devicetest

import "github.com/warpfit/warpfit/device"

func round(dtype device.DType, value float64) float64 {
	switch dtype {
	case device.Float32:
		return float64(float32(value))
	case device.Int32:
		return float64(int32(value))
	default:
		return value
	}
}

func convert[D, S device.Element](values []S) []D {
	converted := make([]D, len(values))
	for i, v := range values {
		converted[i] = D(v)
	}
	return converted
}

func encode(dtype device.DType, values []float64) []byte {
	switch dtype {
	case device.Float32:
		return device.Bytes(convert[float32](values))
	case device.Int32:
		return device.Bytes(convert[int32](values))
	default:
		return device.Bytes(values)
	}
}

func read(q *device.Queue, v device.View) ([]float64, error) {
	switch v.DType() {
	case device.Float32:
		return readAs[float32](q, v)
	case device.Int32:
		return readAs[int32](q, v)
	default:
		return readAs[float64](q, v)
	}
}

func readAs[T device.Element](q *device.Queue, v device.View) ([]float64, error) {
	values := make([]T, v.Len())
	err := q.Read(device.Bytes(values), v)
	return convert[float64](values), err
}
