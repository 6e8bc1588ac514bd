"""Prints scikit-learn's decision values for the test in the package svm, which keeps them as testdata/scikit-learn.json."""

import json

from sklearn.svm import SVC
from synthetic import blobs, normal

reference = {}
for classes in (2, 3):
    x, labels = blobs(600, normal(classes, 4, 1), 2)
    for kernel in ("rbf", "linear"):
        model = SVC(kernel=kernel, C=2, gamma=0.3, tol=1e-8, decision_function_shape="ovo").fit(x, labels)
        probes = 1.5 * normal(25, 4, 3)
        # With more than two classes, scikit-learn's values are positive for the first class of a pair.
        scores = model.decision_function(probes).ravel() * (1 if classes == 2 else -1)
        reference[f"{kernel}/{classes}"] = {"Scores": scores.round(6).tolist(), "Labels": model.predict(probes).tolist()}
print(json.dumps(reference))
