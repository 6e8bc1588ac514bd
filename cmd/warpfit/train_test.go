package main

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/warpfit/warpfit/internal/corpus"
	"github.com/warpfit/warpfit/internal/synthetic"
	"github.com/warpfit/warpfit/internal/testdevice"
	"github.com/warpfit/warpfit/nn"
)

func TestTrainSaysWhatItDecidedAndPredictFindsColumnsByName(t *testing.T) {
	inScratch(t)
	writeClusters(t, "data.csv", 90, "<b>", "=1+1", "plain")
	o := exits(t, exitDone, "train data.csv -o model.safetensors --report page.html --epochs 60")
	assert.Contains(t, o.stderr, "kind")
	assert.Contains(t, o.stderr, "holding out 18 of the 90 samples")
	assert.NotContains(t, o.stderr, "\r", "a pipe gets no progress bar")
	assert.Regexp(t, `test accuracy +1\n`, o.stdout)
	assert.Contains(t, readText(t, "page.html"), "&lt;b&gt;")
	assert.NotContains(t, readText(t, "page.html"), "<b>")

	writeText(t, "new.csv", "note;HEIGHT;Width\r\nx;0,5;20,1\r\ny;;0,2\r\nz;-1;9,9\r\n")
	rows := readCSV(t, exits(t, exitDone, "predict model.safetensors new.csv").stdout)
	require.Len(t, rows, 4)
	assert.Equal(t, []string{"prediction", "plain", "<b>", "'=1+1"}, []string{rows[0][0], rows[1][0], rows[2][0], rows[3][0]})
	assert.Equal(t, []any{"plain", "<b>", "=1+1"}, succeeds(t, "predict model.safetensors new.csv").Predictions)
	succeeds(t, "predict model.safetensors new.csv -o answers.csv")
	assert.Equal(t, rows, readCSV(t, readText(t, "answers.csv")))

	succeeds(t, "export model.safetensors -o model.onnx")
	assert.Contains(t, readText(t, "model.onnx"), "Gemm")
	succeeds(t, "export model.safetensors -o bare.safetensors")
	assert.Less(t, fileSize("bare.safetensors"), fileSize("model.safetensors")/2)
	assert.Equal(t, rows, readCSV(t, exits(t, exitDone, "predict bare.safetensors new.csv").stdout))
}

func TestEveryOptimiserFitsACurveInItsOwnUnits(t *testing.T) {
	inScratch(t)
	text := "x,y\n"
	for i := range 100 {
		text += fmt.Sprintf("%d,%d\n", i, 1_000_000+(i-50)*(i-50)) // its deviation is 745
	}
	writeText(t, "curve.csv", text)
	writeText(t, "ask.csv", "x\n70\n")
	for _, flags := range []string{"sgd --batch 1", "momentum --batch 16", "adam --batch 0 --lr 0.03", "cg", "LM --report page.html"} {
		r := succeeds(t, "train curve.csv --layers 8,tanh --epochs 300 -o model.safetensors --optimizer "+flags)
		assert.Less(t, *r.TestRMSE, 100.0, flags)
		answer, err := strconv.ParseFloat(readCSV(t, exits(t, exitDone, "predict model.safetensors ask.csv").stdout)[1][0], 64)
		require.NoError(t, err)
		assert.InDelta(t, 1_000_400, answer, 150, flags)
	}
	assert.Contains(t, readText(t, "page.html"), "Predicted against actual")
}

func TestATinyTableIsLearntWhole(t *testing.T) {
	inScratch(t)
	writeText(t, "xor.csv", "0,0,0\n0,1,1\n1,0,1\n1,1,0\n")
	assert.Nil(t, succeeds(t, "train xor.csv -o model.safetensors").TestAccuracy)
	assert.Equal(t, []any{"0", "1", "1", "0"}, succeeds(t, "predict model.safetensors xor.csv").Predictions)
}

func TestResumingGivesTheBitsOfAnUnbrokenRun(t *testing.T) {
	inScratch(t)
	writeClusters(t, "data.csv", 60, "a", "b")
	succeeds(t, "train data.csv --epochs 9 -o unbroken.safetensors")
	succeeds(t, "train data.csv --epochs 4 -o resumed.safetensors")
	assert.Equal(t, 9, succeeds(t, "train data.csv --epochs 9 -o resumed.safetensors --resume").Epochs)
	assert.Equal(t, readText(t, "unbroken.safetensors"), readText(t, "resumed.safetensors"))
	assert.Contains(t, exits(t, exitFailed, "train data.csv --layers 5,relu -o resumed.safetensors --resume").stderr, "other layers")
	assert.Equal(t, []string{"data.csv", "resumed.safetensors", "unbroken.safetensors"}, files(t))
}

func TestAnInterruptKeepsTheCheckpointAndAnEarlierModel(t *testing.T) {
	inScratch(t)
	writeClusters(t, "data.csv", 60, "a", "b")
	interrupt := func(checkpoint string) {
		for delay := 20 * time.Millisecond; !exists(checkpoint); delay *= 2 { // until one comes after the reading
			require.Less(t, delay, time.Minute)
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(delay, cancel)
			o := warpfitWith(ctx, "train data.csv --epochs 100000000 -o model.safetensors")
			require.Equal(t, exitFailed, o.status)
			require.Contains(t, o.stderr, "interrupted")
		}
	}
	interrupt("model.safetensors")
	earlier := readText(t, "model.safetensors")
	interrupt("model.safetensors.checkpoint")
	assert.Equal(t, earlier, readText(t, "model.safetensors"))

	succeeds(t, "train data.csv --epochs 1 -o model.safetensors --resume")
	assert.Equal(t, []string{"data.csv", "model.safetensors"}, files(t))
	assert.Len(t, succeeds(t, "predict model.safetensors data.csv").Predictions, 60)
}

func TestPredictTakesAModelThatAProgramSaved(t *testing.T) {
	inScratch(t)
	x := synthetic.Normal(50, 2, 1)
	labels := make([]int, 50)
	for i := range labels {
		if x.At(i, 0) > 0 {
			labels[i] = 1
		}
	}
	model, _, err := nn.Fit(t.Context(), testdevice.Open(t), nn.Data{X: x, Labels: labels}, []nn.Layer{}, nn.Options{})
	require.NoError(t, err)
	require.NoError(t, model.Save("model.safetensors"))
	writePoints(t, "ask.npy", mat.NewDense(2, 2, []float64{3, 0, -3, 0}))
	assert.Equal(t, []any{"1", "0"}, succeeds(t, "predict model.safetensors ask.npy").Predictions)
}

func TestThePublicTablesNeedOnlyTheirTarget(t *testing.T) {
	if testing.Short() {
		t.Skip("it trains fifteen models")
	}
	mean := func(file, flags string) (score float64) {
		for seed := range 5 {
			r := succeeds(t, fmt.Sprintf("train %s --seed %d", flags, seed), corpus.Path(t, "tables", file))
			score += (orZero(r.TestAccuracy) + orZero(r.TestRMSE)) / 5
		}
		t.Logf("%s: %.4f", file, score)
		return score
	}
	assert.GreaterOrEqual(t, mean("iris.csv", ""), 0.90)
	assert.GreaterOrEqual(t, mean("penguins.csv", "--target species"), 0.97)
	assert.LessOrEqual(t, mean("winequality-red.csv", "--target quality"), 0.68)
}

func TestTestSamplesOfAnUnknownClassCountAsWrong(t *testing.T) {
	inScratch(t)
	writeClusters(t, "data.csv", 40, "a", "b")
	writeClusters(t, "test.csv", 40, "a", "b", "c", "d")
	assert.InDelta(t, 0.5, *succeeds(t, "train data.csv --test test.csv --epochs 50").TestAccuracy, 1e-12)
}
