package main

import (
	"fmt"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/warpfit/warpfit/dataset"
	"github.com/warpfit/warpfit/internal/atomicfile"
	"github.com/warpfit/warpfit/internal/report"
	"github.com/warpfit/warpfit/nn"
)

// assessment is a model's score beside that of giving every sample the same answer.
type assessment struct {
	key     string
	score   float64
	verdict string
	useful  bool
}

// assess tests a trained model, writes the page and prints the result. With no test, the training samples stand in.
func (c trainCommand) assess(j *job, model *nn.Model[float32], s samples, result nn.Result) error {
	data, part := s.test, "test"
	if data.X == nil {
		data, part = s.train, "train"
	}
	score, err := model.Score(j.ctx, data)
	if err != nil {
		return err
	}
	var a assessment
	if s.schema.Task == dataset.Classification {
		a = assessClassification(score, data, s.unknown)
	} else {
		a = assessRegression(score, data)
	}
	var doubts warnings
	if !a.useful {
		doubts = warnings{"the model is no better than one that ignores its inputs: " + a.verdict}
	}
	samples, _ := s.train.X.Dims()
	results := summary{
		{"device", j.device.Info().Name}, {"task", s.schema.Task}, {"train_samples", samples}, {"weights", model.Size()},
		{"epochs", len(result.History)}, {"stop", result.Stop}, {"l2", result.L2},
		{"train_loss", result.Final.Loss}, {part + "_" + a.key, a.score},
	}
	if part != "test" {
		results = append(results, entry{"test_" + a.key, nil})
	}
	if c.Report != "" {
		page := report.Training{
			DataName: filepath.Base(c.Data), Verdict: fmt.Sprintf("On the %s samples, %s.", part, a.verdict), Warnings: doubts,
			Facts: append(results, j.seconds()).facts(), History: result.History, Test: data,
		}
		if s.schema.Task == dataset.Classification {
			page.Chosen, err = model.Classify(j.ctx, data.X)
		} else {
			page.Predicted, err = model.Predict(j.ctx, data.X)
		}
		if err != nil {
			return err
		}
		if err := atomicfile.Write(c.Report, page.Write); err != nil {
			return err
		}
	}
	return j.print(append(results, j.seconds(), entry{"warnings", doubts}))
}

// assessClassification counts the samples of unknown classes as wrong.
func assessClassification(score nn.Score, data nn.Data, unknown int) assessment {
	total := float64(len(data.Labels) + unknown)
	score.Accuracy *= float64(len(data.Labels)) / total
	counts := make([]int, len(data.Classes))
	for _, label := range data.Labels {
		counts[label]++
	}
	commonest := float64(slices.Max(counts)) / total
	return assessment{
		"accuracy", score.Accuracy,
		fmt.Sprintf("%.2f%% of its answers are right, and always naming the commonest class gets %.2f%%", 100*score.Accuracy, 100*commonest),
		score.Accuracy > commonest || score.Accuracy == 1,
	}
}

func assessRegression(score nn.Score, data nn.Data) assessment {
	deviation := stat.PopStdDev(mat.Col(nil, 0, data.Targets), nil)
	return assessment{
		"rmse", score.RMSE,
		fmt.Sprintf("its RMSE is %.4g, and always answering with the mean gets %.4g", score.RMSE, deviation),
		score.RMSE < deviation || deviation == 0,
	}
}
