import shutil

import pytest

from sensegate_export.firmware.library import make_library
from sensegate_export.firmware.running import ARM_GCC, QEMU, CortexBuild, HostBuild, host_compiler
from tests.excerpts import bundle
from tests.needs import need

STRICT = ("-pedantic", "-Wall", "-Wextra", "-Werror")


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Builds a bundle for this machine, where any warning or undefined behaviour is a failure."""
    need(host_compiler(), "a C compiler")
    compiler = [*host_compiler(), *STRICT, "-fsanitize=undefined", "-fno-sanitize-recover=all"]

    def build(bundle, weights="auto"):
        return HostBuild(make_library(bundle, weights), tmp_path_factory.mktemp("c"), compiler)

    return build


@pytest.fixture(scope="session")
def fall(build):
    return build(bundle("fall"))


@pytest.fixture(scope="session")
def cortex(fall, tmp_path_factory):
    need(shutil.which(ARM_GCC) and shutil.which(QEMU), f"{ARM_GCC} with newlib, and {QEMU}")
    return CortexBuild(fall.library, tmp_path_factory.mktemp("cortex"))
