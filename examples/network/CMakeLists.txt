# A project of its own, for an installed xir: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(network LANGUAGES C)
find_package(xir 0.1 REQUIRED)

add_executable(network main.c)
xir_add_bundle(network network.xir BIND first=first.txt second=second.txt)
target_link_libraries(network PRIVATE xir::interpreter_static)
