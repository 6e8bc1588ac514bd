// Package optim minimises functions of a flat vector of parameters.
//
// A [Method] is a plain value whose zero value works, such as Adam{} or LevenbergMarquardt{}. [Minimise] applies one to
// an [Objective] that lives on a device, such as a network's loss. [MinimiseFunc], [MinimiseSquares] and
// [MinimiseConstrained] do the same for ordinary Go functions of a []float64. A [Stepper] takes single steps of a
// [Rule] for callers that run a loop of their own, as training in mini-batches does.
package optim

import "github.com/warpfit/warpfit/tensor"

// Objective is a loss as a function of parameters on a device. Its methods use the queue that [Minimise] was given,
// and evaluate at whatever the parameters hold at the time. Where the function overflows or is not defined, they
// return a loss that is NaN or infinite, not an error, so that a search can step back.
type Objective[T tensor.Float] interface {
	// Parameters returns the contiguous vector that a method moves in place.
	Parameters() tensor.Tensor[T]
	// Loss returns the loss.
	Loss() (float64, error)
	// Gradient returns the loss and its gradient. The objective owns that contiguous vector, and may use it again
	// in any later call. The caller may overwrite it.
	Gradient() (float64, tensor.Tensor[T], error)
}

// LeastSquares is an objective of the form ½|r|², as Gauss-Newton and Levenberg-Marquardt need.
type LeastSquares[T tensor.Float] interface {
	Objective[T]
	// NormalEquations returns the loss, and sets the P×P curvature to JᵀJ and the gradient to Jᵀr, where J is the
	// Jacobian of the residuals r. Both are scaled as the loss is, and include any penalty in it. For other losses the
	// curvature is the generalised Gauss-Newton matrix. Only its lower triangle, with the diagonal, is read.
	// The two tensors are the same ones throughout a run.
	NormalEquations(curvature, gradient tensor.Tensor[T]) (float64, error)
}

// Curved is an objective that knows its second derivatives. Newton takes differences of gradients for any other.
type Curved[T tensor.Float] interface {
	Objective[T]
	// Hessian sets the P×P matrix h to the second derivatives of the loss.
	Hessian(h tensor.Tensor[T]) error
}

// Population is an objective that scores many parameter vectors at once. Evolution calls Loss once a member for any other.
type Population[T tensor.Float] interface {
	Objective[T]
	// Losses sets losses[i] to the loss at row i of the contiguous matrix members, and leaves the parameters alone.
	// The tensor is the same one throughout a run.
	Losses(losses []float64, members tensor.Tensor[T]) error
}
