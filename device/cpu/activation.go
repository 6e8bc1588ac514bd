package cpu

import (
	"math"

	"github.com/warpfit/warpfit/device"
)

// activate returns an activation's output for the input u.
func activate[T float](kind device.ActivationKind, slope, u T) T {
	switch {
	case kind == device.Linear || isNaN(u):
		return u
	case kind == device.ReLU:
		return max(u, 0)
	case kind == device.Tanh:
		return T(math.Tanh(float64(slope * u)))
	case kind == device.Logistic:
		return T(1 / (1 + math.Exp(-float64(u))))
	case kind == device.Step:
		return indicator[T](u >= 0)
	case kind == device.Sign:
		return 2*indicator[T](u >= 0) - 1
	default:
		return min(max(slope*u+0.5, 0), 1)
	}
}

// derivative returns an activation's derivative where its output is y.
func derivative[T float](kind device.ActivationKind, slope, y T) T {
	switch kind {
	case device.Linear:
		return 1
	case device.ReLU:
		return indicator[T](y > 0)
	case device.Tanh:
		return slope * (1 - y*y)
	case device.Logistic:
		return y * (1 - y)
	case device.Piecewise:
		return slope * indicator[T](0 < y && y < 1)
	default:
		return 0
	}
}

func indicator[T device.Element](condition bool) T {
	if condition {
		return 1
	}
	return 0
}
