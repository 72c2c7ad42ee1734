"""Hands the CPU kernel of layer.mlir to IREE as a custom dispatch, and checks the result.

Each of IREE's workgroups runs one of the kernel's blocks. IREE compiles the op after it, and for
comparison the whole layer too.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import iree.compiler
import iree.runtime
import numpy as np

LAYER = Path(__file__).with_name("layer.mlir")
Record = dict[str, Any]
_TARGET = """#hal.executable.target<"llvm-cpu", "embedded-elf-x86_64", {
  data_layout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
  native_vector_size = 16 : index, target_triple = "x86_64-unknown-unknown-eabi-elf",
  cpu = "x86-64", cpu_features = "+sse2"}>"""


def link(folder: Path, manifest: Record) -> Path:
    """An object file with the binary, and a function that IREE can call for one block."""
    (launch,) = manifest["launches"]
    words = [
        f"buffer{it['buffer']} + {it['offset']}"
        for it in launch["arguments"]
        if it["kind"] == "address"
    ]
    buffers = ", ".join(f"char *buffer{it}" for it in range(len(manifest["buffers"]) - 1))
    (folder / "block.c").write_text(f"""
__asm__(".text; .balign 4096; code: .incbin \\"{manifest["binaries"][0]["file"]}\\"");
extern char code[] __attribute__((visibility("hidden")));
typedef void Kernel(void **buffers, long block, void *local, long turn);

void run_block({buffers}, char *locals, long block) {{
  void *buffers[] = {{{", ".join(words)}}};
  ((Kernel *)(code + {launch["entry"]}))(buffers, block, locals + block * {local_bytes(launch)}, 0);
}}""")
    flags = ["-O2", "-fPIC", "-fno-stack-protector", "-c"]
    subprocess.run(["cc", *flags, "block.c"], cwd=folder, check=True)
    return folder / "block.o"


def local_bytes(launch: Record) -> int:
    return int(launch["shared_bytes"]) // 64 * 64 + 64


def program(manifest: Record, code: Path) -> str:
    """IREE's input: the dispatch, and then a negation. The blocks' own memory is a result too."""
    (launch,) = manifest["launches"]
    blocks = launch["grid"][0]
    shapes = ["x".join(map(str, [*it["extents"], it["type"]])) for it in manifest["buffers"][:-1]]
    shapes.append(f"{blocks * local_bytes(launch)}xi8")
    *inputs, result, locals_ = (f"tensor<{it}>" for it in shapes)
    memrefs = ", ".join(f"memref<{it}>" for it in shapes)

    def listed(form: str, count: int = len(shapes), between: str = ", ") -> str:
        return between.join(form.format(it, shapes[it]) for it in range(count))

    subspan = "%m{0} = stream.binding.subspan %b{0}[%zero] : !stream.binding -> memref<{1}>"
    return f"""
#cpu = {_TARGET}
module attributes {{hal.device.targets = [#hal.device.target<"local", [#cpu]> : !hal.device]}} {{
  stream.executable private @ours attributes {{hal.executable.objects =
      #hal.executable.objects<{{#cpu = [#hal.executable.object<{{path = "{code.name}"}}>]}}>}} {{
    stream.executable.export public @layer workgroups() -> (index, index, index) {{
      %blocks = arith.constant {blocks} : index
      %one = arith.constant 1 : index
      stream.return %blocks, %one, %one : index, index, index
    }}
    builtin.module {{
      func.func private @run_block({memrefs}, index)
          attributes {{hal.import.static, llvm.bareptr = true}}
      func.func @layer({listed("%b{0}: !stream.binding")}) {{
        %zero = arith.constant 0 : index
        {listed(subspan, between=" ")}
        %block = stream.dispatch.workgroup.id[0] : index
        func.call @run_block({listed("%m{0}")}, %block) : ({memrefs}, index) -> ()
        return
      }}
    }}
  }}
  func.func @layer({listed("%a{0}: tensor<{1}>", len(inputs))}) -> {result} {{
    %y, %locals = flow.dispatch @ours::@layer({listed("%a{0}", len(inputs))})
        : ({", ".join(inputs)}) -> ({result}, {locals_})
    %negated = arith.negf %y : {result}
    return %negated : {result}
  }}
}}"""


def run_by_iree(text: str, arrays: list[Any], *flags: str) -> Any:
    compiled = iree.compiler.compile_str(text, extra_args=flags)
    module = iree.runtime.load_vm_flatbuffer(compiled, driver="local-task")
    return np.array(module.layer(*arrays).to_host(), np.float32)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=Path, default=Path(__file__).parents[2] / "build" / "bin")
    conv_run = parser.parse_args().tools / "conv-run"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # With no workspace, the layer is one launch.
        flags = ["--target=cpu", "--workspace-limit=0", "--emit=kernels", "--output", name]
        subprocess.run([conv_run, LAYER, *flags], check=True)
        manifest = json.loads((folder / "manifest.json").read_text())
        random = np.random.default_rng(0)
        arrays = [
            random.normal(size=it["extents"]).astype(it["type"].replace("f", "float"))
            for it in manifest["buffers"]
            if it["is_argument"]
        ]
        text = program(manifest, link(folder, manifest))
        ours = -run_by_iree(text, arrays, f"--iree-hal-executable-object-search-path={folder}")

    on_cpu = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    theirs = run_by_iree(LAYER.read_text(), arrays, *on_cpu, "--iree-llvmcpu-target-cpu=host")
    error = abs(ours - theirs).max() / abs(theirs).max()
    kernel = manifest["launches"][0]["kernel"]
    print(f"{kernel} in IREE: largest error {error:.1e} of the largest output")
    return 0 if error <= 1e-3 else 1


if __name__ == "__main__":
    sys.exit(main())
