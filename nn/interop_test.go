package nn

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/internal/synthetic"
	"github.com/warpfit/warpfit/internal/testdevice"
)

// python runs testdata/interop.py with the interpreter that WARPFIT_PYTHON names, and skips the test if there is none.
// It needs numpy, onnxruntime, safetensors and torch.
func python(t *testing.T, mode string, paths []string, inputs [][]float64) (outputs [][]float64) {
	t.Helper()
	interpreter := os.Getenv("WARPFIT_PYTHON")
	if interpreter == "" || testing.Short() {
		t.Skip("WARPFIT_PYTHON is not set, or the run is short")
	}
	text, err := json.Marshal(inputs)
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), interpreter, append([]string{"testdata/interop.py", mode}, paths...)...)
	command.Stdin, command.Stderr = bytes.NewReader(text), t.Output()
	text, err = command.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &outputs))
	require.Len(t, outputs, len(paths))
	return outputs
}

func TestONNXRuntimeGivesOurPredictions(t *testing.T) {
	skipIfShort(t)
	dev, architectures := testdevice.Open(t), zoo(t)
	delete(architectures, "own")
	delete(architectures, "valid")
	architectures["mlp"] = Architecture{Input: Shape{784}, Layers: parse(t, "100,relu,10"), Loss: CrossEntropy{}}
	architectures["mnist"] = Architecture{
		Input: Shape{1, 28, 28}, Layers: parse(t, "conv32x3,relu,pool2,conv64x3,relu,pool2,128,relu,10"), Loss: CrossEntropy{},
	}
	architectures["columns"] = Architecture{Input: Shape{2, 3, 4}, Layers: parse(t, "conv2x2s2,flatten,2"), Scaling: ColumnScaling}
	architectures["tails"] = Architecture{Input: Shape{2}, Layers: parse(t, "4,tanh,1")}
	var paths []string
	var inputs, want [][]float64
	for name, a := range architectures {
		m, path := build[float32](t, dev, a), filepath.Join(t.TempDir(), name+".onnx")
		data := randomData(m, 8)
		if name == "tails" {
			data = withUnknowns(60)
		}
		train(t, m, data, Options{Epochs: 2})
		require.NoError(t, m.ExportONNX(path))
		paths, inputs, want = append(paths, path), append(inputs, data.X.(*mat.Dense).RawMatrix().Data), append(want, predictions(t, m, data.X))
	}
	for i, got := range python(t, "onnx", paths, inputs) {
		t.Run(filepath.Base(paths[i]), func(t *testing.T) { near(t, want[i], got, 1e-5) })
	}
}

func TestALayerOfOnesOwnIsNotExported(t *testing.T) {
	path := filepath.Join(t.TempDir(), "own.onnx")
	require.ErrorContains(t, build[float64](t, testdevice.Open(t), zoo(t)["own"]).ExportONNX(path), "no operator for nn.gain")
	require.NoFileExists(t, path)
}

// sequential matches the network in testdata/interop.py.
func sequential(t *testing.T) (*Model[float32], *mat.Dense) {
	t.Helper()
	layers := parse(t, "conv4x3,relu,pool2,conv5x3s2,tanh,avgpool2,flatten,dropout0.5,20,logistic,3")
	return build[float32](t, testdevice.Open(t), Architecture{Input: Shape{3, 8, 16}, Layers: layers, Loss: CrossEntropy{}}),
		synthetic.Normal(5, 3*8*16, 1)
}

func TestPyTorchLoadsOurWeights(t *testing.T) {
	m, x := sequential(t)
	path := filepath.Join(t.TempDir(), "model.safetensors")
	require.NoError(t, m.Save(path))
	got := python(t, "torch-load", []string{path}, [][]float64{x.RawMatrix().Data})
	near(t, predictions(t, m, x), got[0], 1e-6)
}

func TestWeLoadPyTorchsWeights(t *testing.T) {
	m, x := sequential(t)
	var paths []string
	var inputs [][]float64
	for _, dtype := range []string{"float32", "float64", "float16", "bfloat16"} {
		paths, inputs = append(paths, filepath.Join(t.TempDir(), "weights."+dtype)), append(inputs, x.RawMatrix().Data)
	}
	for i, want := range python(t, "torch-save", paths, inputs) {
		require.NoError(t, m.LoadWeights(paths[i]))
		near(t, want, predictions(t, m, x), 1e-6)
	}
}
