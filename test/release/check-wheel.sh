#!/usr/bin/env bash
# check-wheel.sh WHEEL [OLDER]: uses the wheel as a stranger would, in a new environment outside the
# checkout. A layer also runs under OLDER, a conda environment of sysroot_linux-64, libgcc and libzlib.
set -euo pipefail
wheel=$(realpath "$1")
older=${2:+$(realpath "$2")}
root=$(realpath "$(dirname "$0")/../..")
examples=$root/examples
python=$root/.venv/bin/python
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
unset PYTHONPATH LD_LIBRARY_PATH
export CONV_CACHE_DIR=

"$python" -m uv venv -q --python "$python" env
"$python" -m uv pip install -q --no-cache --python env/bin/python "$wheel" numpy
env/bin/conv-opt --version
env/bin/conv-driver conv -n 2 -c 8 -H 9 -W 9 -k 8 -y 3 -x 3 -F 1 --target cpu
package=$(env/bin/python - <<'END'
import convopt, numpy
y = convopt.forward(numpy.float32([[[1, 2, 3, 4]]]), numpy.float32([[[1, 10, 100]]]), padding=1)
assert y.tolist() == [[[210, 321, 432, 43]]], y
print(convopt.__path__[0])
END
)

cmake -S "$examples/embed" -B embed -G Ninja -DConvOpt_DIR="$package/cmake/ConvOpt" >/dev/null
cmake --build embed >/dev/null
embed/run-layer

[[ -n $older ]] || exit 0
sysroot=$older/x86_64-conda-linux-gnu/sysroot
cc -B"$sysroot/usr/lib64" -L"$sysroot/usr/lib64" -Wl,--sysroot="$sysroot",--allow-shlib-undefined \
  -I"$package/include" "$examples/embed/RunLayer.c" "$package/libconvopt.so.0" -o older
"$sysroot/lib64/ld-linux-x86-64.so.2" --library-path "$sysroot/lib64:$older/lib:$package" ./older
