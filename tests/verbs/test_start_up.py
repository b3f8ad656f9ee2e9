import subprocess
import sys

SMALL_JOBS = """
import sys
import isinglass as ig

model = ig.models.sherrington_kirkpatrick(12, 0.5, rng=0)
ig.sample(model, 100), ig.log_z(model), ig.marginals(model, pairs=True), ig.scan(model, [0.5, 1])
ig.ground_state(model)
sys.exit("numba" in sys.modules)
"""


def test_small_jobs_do_not_load_numba():
    assert subprocess.run([sys.executable, "-c", SMALL_JOBS], check=False).returncode == 0
