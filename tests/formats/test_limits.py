"""Files that claim or expand to more than fits, read in a process with little memory."""

import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
from numpy.lib import format as npy

HUGE = 10**12
CAPPED = """
import resource, sys
import psutil
from isinglass import IsinglassError, load

load(sys.argv[1])
print(*sorted({"pandas", "numba", "networkx", "openpyxl"} & set(sys.modules)), "-")
import networkx, openpyxl
cap = psutil.Process().memory_info().vms + 500_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[2:]:
    try:
        print(load(path))
    except IsinglassError as error:
        print(type(error).__name__, error)
"""


def npy_header(shape):
    stream = io.BytesIO()
    npy.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return stream.getvalue()


def zipped(name, content, claimed=None):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
        archive.filelist[0].file_size = claimed or len(content)
    return stream.getvalue()


def test_refusals_under_a_memory_cap(file):
    sparse, pickled = io.BytesIO(), io.BytesIO()
    np.savez(sparse, format=b"coo", shape=[HUGE, HUGE], data=[1.0], row=[0], col=[1])
    np.save(pickled, np.array([print]))
    cases = {
        "rudy": (f"{HUGE} 1\n1 2 1\n", "past the limit"),
        "fits the limit only": ("100000000 1\n1 2 1\n", "of memory"),
        "edges claimed": (f"3 {HUGE}\n1 2 1\n", "cut short"),
        "dimacs": (f"p edge {HUGE} 1\ne 1 2\n", "past the limit"),
        "qubo": (f"p qubo 0 {HUGE} 0 1\n0 1 1\n", "past the limit"),
        "mtx": (f"%%MatrixMarket matrix array real general\n{HUGE} {HUGE}\n1\n", "past the limit"),
        "uai": (f"MARKOV\n{HUGE}\n2 2\n", "the file ends"),
        "sparse6": (":~~~~~~~~\n", "past the limit"),
        "far apart": (f"0 {HUGE} 1\n5 7 1\n", "Model(4 spins"),
        "npy": (npy_header((10**6, 10**6)), "header claims"),
        "npz": (zipped("J.npy", npy_header((10**6, 10**6))), "header claims"),
        "sparse npz": (sparse.getvalue(), "past the limit"),
        "pickle": (pickled.getvalue(), "never loaded"),
        "gzip bomb": (gzip.compress(b"0 " * 5_000_000) * 60, "expand past the limit"),
        "npz bomb": (zipped("J.npy", npy_header((10**5, 10**5)), 10**11), "expand past the limit"),
        "xlsx bomb": (zipped("[Content_Types].xml", b" ", 10**11), "expand past the limit"),
    }
    paths = [file(content, name) for name, (content, _) in cases.items()]
    command = [sys.executable, "-c", CAPPED, file("3 1\n1 2 1\n"), *paths]
    imported, *lines = subprocess.check_output(command, text=True).splitlines()
    assert imported == "-", "a small file must not pay for heavy imports"
    for line, (_, message) in zip(lines, cases.values(), strict=True):
        assert message in line
