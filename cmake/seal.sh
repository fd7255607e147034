#!/bin/sh
# seal.sh OBJECT PATTERN INPUTS... links objects and archives into one object, in which only the symbols that
# match the pattern are global. LD, NM and OBJCOPY name the tools.
set -eu
object=$1 pattern=$2
shift 2
"$LD" -r --force-group-allocation -o "$object" --start-group "$@" --end-group
# GCC's unique symbols can be made local only once they are weak.
"$NM" --defined-only "$object" | awk '$2 == "u" { print $3 }' > "$object.unique"
"$OBJCOPY" --weaken-symbols="$object.unique" "$object"
"$OBJCOPY" --wildcard --keep-global-symbol="$pattern" "$object"
