package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func writeIDX(t *testing.T, path string, values []byte, shape ...uint32) {
	t.Helper()
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	for _, part := range []any{[]byte{0, 0, 8, byte(len(shape))}, shape, values} {
		require.NoError(t, binary.Write(w, binary.BigEndian, part))
	}
	require.NoError(t, w.Close())
	require.NoError(t, os.WriteFile(path, file.Bytes(), 0o600))
}

func TestEachExperimentLearnsWhichRowIsLit(t *testing.T) {
	if testing.Short() {
		t.Skip("trains to the end")
	}
	folder, images := t.TempDir(), make([]byte, 4*16)
	for label := range 4 {
		copy(images[16*label+4*label:], []byte{255, 255, 255, 255})
	}
	for _, part := range []string{"train", "t10k"} {
		writeIDX(t, filepath.Join(folder, part+"-images-idx3-ubyte.gz"), images, 4, 4, 4)
		writeIDX(t, filepath.Join(folder, part+"-labels-idx1-ubyte.gz"), []byte{0, 1, 2, 3}, 4)
	}
	for name := range experiments {
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out, []string{folder, name}))
		require.Contains(t, out.String(), "100.00% of the test images right")
	}
}
