#!/usr/bin/env bash
# installed.sh SOURCES BUILD: installs outside the checkout, and uses each thing as its users would.
set -euo pipefail
sources=$1 build=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
cd "$scratch"

cmake --install "$build" --prefix "$scratch/first" --strip >/dev/null
prefix="$scratch/moved here"
mv first "$prefix"
library=$(dirname "$(find "$prefix" -name libxirrt.so)")
cp -r "$sources/examples/network" "$sources/examples/dot.xir" .

echo "the tools"
"$prefix/bin/xirc" dot.xir --schedule small-gpu
[[ $("$prefix/bin/xirrun" dot.bundle --bind a=1,2,3 --bind b=4,5,6) == 32.0 ]]

echo "the libraries are small, and export only their own functions"
for file in libxirrt.so libxirrt.a; do (($(stat -Lc %s "$library/$file") < 2000000)); done
[[ $(ldd "$library/libxirrt.so" "$library/libxirrt_interp.so") != *@(LLVM|OpenCL)* ]]
symbols=$(nm -gDj --defined-only "$library"/*.so && nm -gj --defined-only "$library"/*.a)
[[ $symbols == *xirrt_run* && -z $(grep -Ev '^(xirrt_|xirc_|xirc(Compile|Backend)$|xetal_extension_v1$|$)|:$' <<<"$symbols") ]]

echo "find_package, and one executable in an empty folder"
cmake -S network -B network/build -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_C_FLAGS="-Wall -Wextra -Wpedantic -Werror" >/dev/null
cmake --build network/build >/dev/null
mkdir empty && cp network/build/network empty/
echo 1 -2 5 >network/second.txt
cmake --build network/build >/dev/null
[[ $(network/build/network) == *": 5 6 6 5" ]]

echo "pkg-config, from C++ and with no OpenCL loader"
export PKG_CONFIG_PATH=$library/pkgconfig
eval "flags=($(pkg-config --cflags --libs xirrt_interp))"
c++ -x c++ -Wall -Wextra -Werror network/main.c -Inetwork/build/network.bundles "${flags[@]}" -o shared
mkdir broken && touch broken/libOpenCL.so.1
[[ $(LD_LIBRARY_PATH=$scratch/broken:$library ./shared) == "interp: 5 6 6 5" ]]

echo "the compiler's library"
eval "flags=($(pkg-config --cflags --libs xirc))"
cc "$sources/test/embed/api_test.c" -I"$build/test/embed/c_api_test.bundles" "${flags[@]}" -lxirrt_interp -lOpenCL -o api
LD_LIBRARY_PATH=$library ./api
[[ $(LD_LIBRARY_PATH=$library ldd api) != *@(LLVM|clang)* ]]

rm -rf "$prefix" network
[[ $(cd empty && ./network) == @(cpu|gpu|nvidia*)": 0 1 1 0" ]]

echo "Debian packages"
cpack --config "$build/CPackConfig.cmake" -B packages -D CPACK_DEBIAN_COMPRESSION_TYPE=gzip >/dev/null
[[ $(dpkg-deb --field packages/xirrt_*.deb Depends) != *@(llvm|clang)* ]]
[[ $(dpkg-deb --contents packages/xirrt-dev_*.deb) == *xirConfig.cmake* ]]
for package in packages/xirrt_*.deb packages/xirc_*.deb; do dpkg-deb --extract "$package" root; done
root/usr/bin/xirc dot.xir -o packaged.bundle
[[ $(root/usr/bin/xirrun packaged.bundle --bind a=1,2,3 --bind b=1,1,1) == 6.0 ]]
