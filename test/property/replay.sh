#!/usr/bin/env bash
# Runs random programs on a driver whose LLVM cannot share a process with the compiler's, by writing them first.
# usage: replay.sh oclgrind|spirv BIN FOLDER [FLAGS OF xir-differential]
set -euo pipefail
driver=$1 bin=$2 folder=$3
shift 3
missing=77 # ctest shows this as skipped. ./dev says what is missing, and in CI refuses to go on.
rm -rf "$folder"

if [[ $driver == spirv ]]; then
  [[ -n ${XIR_SPIRV_VENDORS:-} ]] || exit $missing
  "$bin/xir-differential" --write "$folder" "$@"
  OCL_ICD_VENDORS=$XIR_SPIRV_VENDORS exec "$bin/xir-replay" --code spirv "$folder"
fi

command -v oclgrind >/dev/null || exit $missing
"$bin/xir-differential" --write "$folder" --no-spirv "$@"
# Optimised code uses intrinsics that Oclgrind lacks, and its reports do not change its exit status. Its arithmetic
# is the host's, which is more exact than it claims.
oclgrind --data-races --build-options -cl-opt-disable --local-mem-size 262144 --log "$folder/log" \
  "$bin/xir-replay" --trust "$folder"
if [[ -s $folder/log ]]; then
  cat "$folder/log"
  exit 1
fi
