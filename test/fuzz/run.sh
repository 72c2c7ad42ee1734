#!/usr/bin/env bash
# run.sh BUILD SECONDS: runs each fuzzer of that build, from a few valid inputs.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
cd "$1"
mkdir -p corpus/{DriverLine,Executable,FindDb,Npy}
split -l 1 "$root/bench/bench.txt" corpus/DriverLine/
echo 'convint8 -_ 3 -m trans -Z 1 -c 4 -k 4 -z same -b 1 --extended 1 --alpha 2 --out_type i32' >corpus/DriverLine/int8
echo 'conv -_ 1 --in_strides 99,-33,1 --pad_high_w 2 --alignment 4' >corpus/DriverLine/view
printf '%b' 'step #2 MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver conv -k 4 -c 4\n' \
  '-g 2 -m trans -t 1 -M 1MIOpen: \e[1mMIOpenDriver.exe CBAInfer -F 4 -c 1 -k 1\r\n' >corpus/DriverLine/log
printf '%b' '#!/bin/sh\n"$D" convfp16 -g 3 -k 6 -I N01GC -f gkcyx \\\n -d "a b" 2>&1 | tee\u00a0x' >corpus/DriverLine/script
cp "$root"/test/data/*.convexe corpus/Executable
sed 2d "$root/test/data/find-db-v1.txt" >corpus/FindDb/ours
echo '8-9-9-3x3-8-7-7-2-0x0-1x1-1x1-0-NCHW-FP32-F=fft:1,0,FFT;GEMM:gemm,1e-2,64,a,not used' >corpus/FindDb/miopen
"$root/.venv/bin/python" -c 'import numpy
for kind in "<f2", ">f8", "i1", "V2": numpy.save("corpus/Npy/" + kind, numpy.zeros((2, 3), kind))'
ls corpus | xargs -P "$(nproc)" -I {} env bin/fuzz-{} -max_total_time="$2" -timeout=10 -verbosity=0 -print_final_stats=1 corpus/{}
