package pointcloud

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func parse(t require.TestingT, extension, content string) *Cloud {
	c, err := decode([]byte(content), request{extension: extension})
	require.NoError(t, err)
	return c
}

func save(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func roundTrip(t require.TestingT, c *Cloud, extension string, encoding Encoding) (*Cloud, []string) {
	content, lost := render(t, c, extension, encoding)
	return parse(t, extension, content), lost
}

func render(t require.TestingT, c *Cloud, extension string, encoding Encoding) (string, []string) {
	write, lost, err := encode("out"+extension, c, WriteOptions{Encoding: encoding})
	require.NoError(t, err)
	var content strings.Builder
	write(&content)
	return content.String(), lost
}

// texts returns the rows of each field as text, by name.
func texts(fields []Field) map[string][]string {
	all := map[string][]string{}
	for _, f := range fields {
		for i := range f.Len() {
			all[f.Name] = append(all[f.Name], f.Text(i))
		}
	}
	return all
}

func requireClose(t require.TestingT, want, got *Cloud, bound float64) {
	require.Equal(t, want.len(), got.len())
	for i := range want.len() {
		for j, v := range want.Points.RawRowView(i) {
			if w := got.Points.At(i, j); !(math.Abs(v-w) <= bound) && v != w && (!math.IsNaN(v) || !math.IsNaN(w)) {
				require.Failf(t, "the points differ", "coordinate %d of point %d is %v, not %v", j, i, w, v)
			}
		}
	}
}

func requireSame(t require.TestingT, want, got *Cloud) {
	requireClose(t, want, got, 0)
	require.Equal(t, want.dimensions(), got.dimensions())
	require.Equal(t, texts(want.Fields()), texts(got.Fields()))
	require.Equal(t, want.Faces(), got.Faces())
	require.Equal(t, texts(want.mesh.fields), texts(got.mesh.fields))
}
