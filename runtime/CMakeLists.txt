find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

# Arrays, their files and bundles: what the compiler shares with the runtime.
add_library(xirrt_core STATIC
  src/array.cpp src/array_file.cpp src/binary_formats.cpp src/bundle.cpp src/convert.cpp src/file.cpp
  src/manifest_json.cpp src/print.cpp src/suggest.cpp src/text_reader.cpp src/validate.cpp)
target_include_directories(xirrt_core PUBLIC include)
target_link_libraries(xirrt_core PRIVATE fmt::fmt nlohmann_json::nlohmann_json PkgConfig::libzip)

add_library(xirrt_image STATIC src/image.cpp)
target_link_libraries(xirrt_image PUBLIC xirrt_core PRIVATE fmt::fmt PNG::PNG)
