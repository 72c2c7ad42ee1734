import os
from pathlib import Path

import lit.formats

build = Path(lit_config.params["build"])
config.name = "conv-opt"
config.test_format = lit.formats.ShTest(execute_external=False)
config.suffixes = [".mlir", ".test"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(build / "test" / "lit")
config.substitutions.append(("%bin", str(build / "bin")))
config.substitutions.append(("%build", str(build)))
config.substitutions.append(("%cmake", lit_config.params["cmake"]))
config.substitutions.append(
    ("%llvm_lib", str(Path(lit_config.params["llvm_tools"]).parent / "lib"))
)
config.substitutions.append(("%examples", str(Path(__file__).parents[2] / "examples")))
if Path("/usr/include/hip/hip_runtime_api.h").exists():
    config.available_features.add("hip")
if not Path("/dev/kfd").exists():
    config.available_features.add("no-amd-gpu")
tools = [str(build / "bin"), lit_config.params["llvm_tools"], os.environ["PATH"]]
config.environment["CONV_CACHE_DIR"] = ""
config.environment["PATH"] = os.pathsep.join(tools)
