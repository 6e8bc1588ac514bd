package input

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestFileTooLargeForACapOnMemoryIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sparse")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, 4<<30))
	status, err := os.ReadFile("/proc/self/statm")
	require.NoError(t, err)
	var pages uint64
	_, err = fmt.Sscan(string(status), &pages)
	require.NoError(t, err)

	var old, capped unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_AS, &old))
	want := unix.Rlimit{Cur: min(old.Cur, pages*uint64(os.Getpagesize())+2<<30), Max: old.Max}
	if unix.Setrlimit(unix.RLIMIT_AS, &want) != nil || unix.Getrlimit(unix.RLIMIT_AS, &capped) != nil || capped != want {
		t.Skip("the cap cannot be set, as under an emulator")
	}
	_, err = Load(path)
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_AS, &old))
	require.ErrorContains(t, err, "about 12288 MiB of memory")
}
