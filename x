#!/usr/bin/env bash
# Sets up, builds, tests and runs conv-opt on Debian 12. See `./x help`.
set -euo pipefail
root=$(cd "$(dirname "$0")" && pwd)
build=$root/build
python=$root/.venv/bin/python

packages=(
  ccache clang-22 clang-format-22 clang-tidy-22 cmake g++ git libgtest-dev liblld-22-dev libmlir-22-dev
  libpolly-22-dev libzstd-dev lld-22 llvm-22-dev llvm-22-tools mlir-22-tools ninja-build
  python3-venv zlib1g-dev
)
resnet_layer=(conv -n 8 -c 64 -H 56 -W 56 -k 64 -y 3 -x 3 -p 1 -q 1 -I NHWC -f NHWC -O NHWC -F 1)

usage() {
  cat <<'END'
./x run [ARGS]      run conv-driver; without arguments, on a ResNet-50 layer
./x build           build the tools into build/bin, and the Python module into build/python
./x test [ARGS]     run the tests; ARGS go to ctest
./x frameworks      build, and install HIP, PyTorch and JAX; without them, their tests skip
./x lint            check format, lint and types
./x format          format the sources
./x reference       rewrite docs/reference.md from the TableGen files
./x sanitize        run the unit tests under AddressSanitizer, UBSan and ThreadSanitizer
./x fuzz [SECONDS]  fuzz each reader of files, for 300 seconds by default
./x archive         pack build/conv-opt.tar.gz, which runs without LLVM
./x wheel           pack the same as a wheel, in build/wheel
./x fit [gather]    refit the cost model to bench/timings, or time more layers; see docs/cost-model.md
./x bench cpu|gpu   time layers against oneDNN or cuDNN, through PyTorch
./x bench models    time whole models against eager PyTorch and Inductor
./x bench general   time the kernels that take any size against exact ones, on a GPU
./x bench norms     time layers with a norm's steps, fused and apart, on a GPU
END
}

install_packages() {
  local missing=() elevate=()
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  ((EUID == 0)) || elevate=(sudo)
  "${elevate[@]}" apt-get update -qq
  "${elevate[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

install_python_packages() {
  cmp -s "$root/requirements-dev.txt" "$root/.venv/installed.txt" && return
  echo "Installing requirements-dev.txt into .venv"
  /usr/bin/python3 -m venv "$root/.venv"
  "$python" -m pip install -q -r "$root/requirements-dev.txt"
  cp "$root/requirements-dev.txt" "$root/.venv/installed.txt"
}

install_frameworks() {
  packages+=(libamdhip64-dev)
  install_packages
  install_python_packages
  # These are 6 GB, which uv unpacks in a fraction of pip's time. The build goes on meanwhile.
  "$python" -m uv pip install -q --no-cache -r "$root/requirements-frameworks.txt" &
  prepare
  wait $!
}

# All on standard error, so that the output of `./x run` can be piped.
prepare() {
  install_packages
  install_python_packages
  [[ -f $build/build.ninja ]] || cmake -S "$root" --preset default
  cmake --build "$build" --parallel "$(nproc)" --target "${1:-all}"
} >&2

# prepare_release TARGET: linked against the glibc under $CONV_SYSROOT, if that is set.
prepare_release() {
  prepare ConvGenerated
  cmake -DCONV_SYSROOT="${CONV_SYSROOT:+$(realpath -e "$CONV_SYSROOT")}" "$build" >&2
  prepare "$1"
}

# auditwheel gives it the tag of the oldest glibc that it runs on.
pack_wheel() {
  rm -rf "$build/wheel"
  "$python" -m uv build -q --wheel --python "$python" -o "$build/wheel/untagged" "$root" \
    -Ccmake.source-dir=cmake/repack -Ccmake.define.CONV_BUILD="$build" -Cbuild.targets=all
  PATH=$root/.venv/bin:$PATH auditwheel repair -w "$build/wheel" "$build"/wheel/untagged/*.whl
  rm -r "$build/wheel/untagged"
}

# prepare_sanitized PRESET TARGET
prepare_sanitized() {
  packages+=(libclang-rt-22-dev)
  install_packages
  install_python_packages
  [[ -f $build/$1/build.ninja ]] || cmake -S "$root" --preset "$1"
  cmake --build "$build/$1" --parallel "$(nproc)" --target "$2"
  # Debian's LLVM is not instrumented, though its inline functions are where we use them.
  export ASAN_OPTIONS=allow_user_poisoning=0 TSAN_OPTIONS=ignore_noninstrumented_modules=1 CONV_CACHE_DIR=
}

cxx_sources() {
  find "$root"/{bench,examples,include,lib,test,tools} -name '*.h' -o -name '*.c' -o -name '*.cpp'
}

print_reference() {
  local tblgen=(/usr/lib/llvm-22/bin/mlir-tblgen -I /usr/lib/llvm-22/include)
  "${tblgen[@]}" -gen-dialect-doc -dialect=conv "$root/include/conv/Dialect/Conv/ConvOps.td" | grep -vF '[TOC]'
  echo '## Passes'
  "${tblgen[@]}" -gen-pass-doc "$root/include/conv/Passes.td"
}

command=${1:-help}
shift || true
case $command in
build) prepare ;;
archive) prepare_release archive ;;
wheel)
  prepare_release shipped
  pack_wheel
  ;;
frameworks) install_frameworks ;;
run)
  prepare
  (($#)) || set -- "${resnet_layer[@]}"
  exec "$build/bin/conv-driver" "$@"
  ;;
test)
  prepare
  ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure "$@"
  ;;
lint)
  prepare
  cd "$root"
  cxx_sources | xargs -d '\n' clang-format-22 --dry-run --Werror
  "$python" -m ruff format --check
  "$python" -m ruff check
  "$python" -m mypy
  print_reference | diff - docs/reference.md
  cmake --build "$build" --parallel "$(nproc)" --target tidy -- -k 0
  ;;
sanitize)
  prepare_sanitized address conv-unit-tests
  "$build/address/bin/conv-unit-tests"
  prepare_sanitized thread conv-unit-tests
  "$build/thread/bin/conv-unit-tests" --gtest_filter='*Threads*'
  ;;
fuzz)
  prepare_sanitized address fuzzers
  "$root/test/fuzz/run.sh" "$build/address" "${1:-300}"
  ;;
reference)
  install_packages
  print_reference >"$root/docs/reference.md"
  ;;
format)
  install_packages
  install_python_packages
  cd "$root"
  cxx_sources | xargs -d '\n' clang-format-22 -i
  "$python" -m ruff format
  ;;
fit)
  prepare conv-fit
  (($#)) || set -- rates --output "$root/lib/Schedule/Fitted" "$root"/bench/timings/*.jsonl
  exec "$build/bin/conv-fit" "$@"
  ;;
bench)
  declare -A scripts=([cpu]=onednn.py [gpu]=cudnn.py [models]=models.py [norms]=norms.py [general]=general.py)
  [[ -n ${1:-} && -v scripts[$1] ]] || { usage >&2; exit 2; }
  install_frameworks
  PYTHONPATH=$build/python exec "$python" "$root/bench/${scripts[$1]}" "${@:2}"
  ;;
help | -h | --help) usage ;;
*)
  echo "./x: unknown command '$command'" >&2
  usage >&2
  exit 2
  ;;
esac
