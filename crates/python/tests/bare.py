"""The main job, in an environment that has only the package and NumPy."""

import importlib.util
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import hedgerow
from samples import reviews

assert not importlib.util.find_spec("sklearn"), "this must run without scikit-learn"
texts, labels = reviews(60)
model = hedgerow.Classifier().set_params(backbone="none")
assert repr(model) == "Classifier(backbone='none')"
assert pickle.loads(pickle.dumps(model.fit(texts, labels))).score(*reviews(30, seed=1)) > 0.9
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "reviews.hedgerow")
    model.save(path)
    command: list[str | Path] = [
        Path(sys.executable).with_name("hedgerow"),
        "predict",
        path,
        "--text",
        "the soup was awful",
    ]
    assert ",bad," in subprocess.run(command, check=True, capture_output=True, text=True).stdout
print("The package and the command work with NumPy alone.")
