//go:build cuda

package cuda

// #include "driver.h"
import "C"

import (
	"errors"
	"fmt"

	"gorgonia.org/cu"

	"github.com/warpfit/warpfit/device"
)

// driverError is a status other than success from the CUDA driver.
type driverError C.CUresult

// status turns the result of a driver call into an error.
func status(result C.CUresult) error {
	if result == C.CUDA_SUCCESS {
		return nil
	}
	return driverError(result)
}

// translate gives an error from package cu the words and the causes of a driverError.
func translate(err error) error { return translateLike(cu.Success, err) }

// translateLike learns the type of cu's errors, which is not exported, from an example.
func translateLike[Result interface {
	~int
	error
}](_ Result, err error) error {
	if result, ok := errors.AsType[Result](err); ok {
		return driverError(result)
	}
	return err
}

const restart = "a kernel failed, and CUDA cannot use this GPU again until the program is restarted"

var advice = map[driverError]string{
	C.CUDA_ERROR_NO_DEVICE:               "check nvidia-smi and CUDA_VISIBLE_DEVICES",
	C.CUDA_ERROR_STUB_LIBRARY:            "take the toolkit's stubs directory off the library path",
	C.CUDA_ERROR_NO_BINARY_FOR_GPU:       "Warpfit needs compute capability 7.5 or later",
	C.CUDA_ERROR_UNSUPPORTED_PTX_VERSION: "update the NVIDIA driver",
	C.CUDA_ERROR_ILLEGAL_ADDRESS:         restart,
	C.CUDA_ERROR_ILLEGAL_INSTRUCTION:     restart,
	C.CUDA_ERROR_MISALIGNED_ADDRESS:      restart,
	C.CUDA_ERROR_LAUNCH_FAILED:           restart,
	C.CUDA_ERROR_LAUNCH_TIMEOUT:          restart,
}

func (e driverError) Error() string {
	description := new(*C.char)
	text := fmt.Sprintf("cuda: error %d", int(e))
	if C.cuGetErrorString(C.CUresult(e), description) == C.CUDA_SUCCESS {
		text = fmt.Sprintf("cuda: %s (error %d)", C.GoString(*description), int(e))
	}
	if remedy, ok := advice[e]; ok {
		text += "; " + remedy
	}
	return text
}

func (e driverError) Is(target error) bool {
	return e == C.CUDA_ERROR_OUT_OF_MEMORY && target == device.ErrOutOfMemory
}
