"""Configures lit. CMakeLists.txt passes the parameters; by hand, the defaults suit `./dev`'s build folder."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
build = Path(lit_config.params.get("build", here.parent.parent / "build")).resolve()
llvm_tools = lit_config.params.get("llvm_tools", "/usr/lib/llvm-15/bin")

config.name = "xirc"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".xir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = str(build / "test" / "lit")

config.environment["PATH"] = os.pathsep.join([str(build / "bin"), llvm_tools, os.environ["PATH"]])
config.environment.update(
    {name: os.environ[name] for name in ("HOME", "OCL_ICD_VENDORS", "XIR_WGPU_LIBRARY") if name in os.environ}
)

# No kernel of an earlier run may stand in for a new one. PoCL keys its own cache on the source.
cache = Path(config.test_exec_root, "cache")
shutil.rmtree(cache / "xir", ignore_errors=True)
config.environment["XIR_CACHE_DIR"] = str(cache / "xir")
config.environment["POCL_CACHE_DIR"] = str(cache / "pocl")

config.substitutions.append(("%root", str(here.parent.parent)))
config.substitutions.append(("%schedules", str(here.parent / "property" / "schedules")))
config.substitutions.append(("%python", shlex.quote(sys.executable)))
for script in ("agrees", "benchmark"):
    config.substitutions.append(
        (f"%{script}", shlex.join([sys.executable, str(here / "Inputs" / f"{script}.py")]))
    )
# Followed by a plan in quotes; see test/faults/shim.h. AddressSanitizer would rather be loaded first.
shim = shlex.quote(f"LD_PRELOAD={build / 'test' / 'bin' / 'libxir_shim.so'}")
config.substitutions.append(
    ("%shim=", f"env ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 {shim} XIR_SHIM=")
)
# Followed by a command, which may mount what nobody else sees.
private_mounts = ["unshare", "--map-root-user", "--mount"]
config.substitutions.append(("%private_mounts", shlex.join(private_mounts)))
if subprocess.run([*private_mounts, "true"], capture_output=True, check=False).returncode == 0:
    config.available_features.add("mounts")
config.available_features.update(tool for tool in ("oclgrind", "ptxas") if shutil.which(tool))
devices = subprocess.run(
    [build / "bin" / "xirrun", "--list-devices"],
    capture_output=True,
    text=True,
    check=False,
    env=config.environment,
)
if "webgpu:0" in devices.stdout:
    config.available_features.add("webgpu")
if python := os.environ.get("XIR_PYTHON"):
    config.available_features.add("triton")
    config.environment.update(XIR_PYTHON=python, TRITON_CACHE_DIR=str(cache / "triton"))
if lit_config.params.get("sanitized") == "1":
    config.available_features.add("sanitized")
if lit_config.params.get("llvm", "1") == "1":
    config.available_features.add("llvm")
    if vendors := os.environ.get("XIR_SPIRV_VENDORS"):
        config.available_features.add("spirv")
        config.substitutions.append(("%spirv_env", f"env OCL_ICD_VENDORS={shlex.quote(vendors)}"))
