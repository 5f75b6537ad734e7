import os
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding


@pytest.mark.slow
@pytest.mark.parametrize(("name", "features"), [("generic", ""), ("haswell", "+avx,+avx2,+fma")])
def test_narrower_vectors_give_the_same_results(name, features, tmp_path):
    if features and not binding.get_host_cpu_features().get("avx2"):
        pytest.skip("needs AVX2")
    settings = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    files = [Path(__file__).with_name(name) for name in ("test_networks.py", "test_images.py")]
    command = [sys.executable, "-m", "pytest", "-q", *files]
    subprocess.run(command, env=os.environ | settings, check=True)
