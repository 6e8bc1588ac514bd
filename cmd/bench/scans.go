package main

import (
	"os"
	"path/filepath"

	"github.com/warpfit/warpfit/device"
	"github.com/warpfit/warpfit/internal/shapes"
	"github.com/warpfit/warpfit/registration"
)

// scanFamilies returns the registrations of real scans, if there is a corpus to read them from.
func scanFamilies() (families []family) {
	root := os.Getenv("WARPFIT_CORPUS")
	if root == "" {
		return nil
	}
	for _, scan := range shapes.Scans {
		method := registration.NonRigid
		if scan.Rigid() {
			method = registration.Rigid
		}
		families = append(families, family{pattern: "register/" + scan.Name, single: func(q *device.Queue, _ []int) (trial, error) {
			t, err := registerTrial(q.Device(), func() ([]shapes.Case, error) {
				c, err := scan.Read(filepath.Join(root, "scans"))
				return []shapes.Case{c}, err
			}, method, 1)
			t.tolerance = scan.Tolerance
			return t, err
		}})
	}
	return families
}
