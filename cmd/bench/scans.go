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
			c, err := scan.Read(filepath.Join(root, "scans"))
			if err != nil {
				return trial{}, err
			}
			return registerTrial(q.Device(), []shapes.Case{c}, method, true, scan.Tolerance)
		}})
	}
	return families
}
