find_package(nlohmann_json REQUIRED)
find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
find_package(PNG REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(libxxhash REQUIRED libxxhash)

# Arrays, their files and bundles: what the compiler shares with the runtime.
add_library(xirrt_core STATIC
  src/array.cpp src/array_file.cpp src/binary_formats.cpp src/bundle.cpp src/convert.cpp src/encoding.cpp
  src/file.cpp src/file_writer.cpp src/host_memory.cpp src/mapping.cpp
  src/manifest_json.cpp src/print.cpp src/suggest.cpp src/text.cpp src/text_reader.cpp src/validate.cpp)
target_include_directories(xirrt_core PUBLIC include)
target_link_libraries(xirrt_core PRIVATE fmt::fmt nlohmann_json::nlohmann_json PkgConfig::libzip)

# Devices and sessions.
add_library(xirrt STATIC
  src/agreement.cpp src/device.cpp src/failure.cpp src/kernel_cache.cpp src/ports.cpp src/roofline.cpp src/session.cpp src/tuner.cpp
  src/buffers.cpp src/executor.cpp src/fit.cpp src/landing.cpp src/lifetimes.cpp
  src/opencl/api.cpp src/opencl/driver.cpp src/opencl/hardware.cpp src/opencl/loader.cpp src/opencl/target_choice.cpp src/opencl/transfer.cpp)
set_target_properties(xirrt PROPERTIES OUTPUT_NAME xirrt_sessions)
target_link_libraries(xirrt PUBLIC xirrt_core PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
# xxHash is used as a header, so that there is one shared library fewer to deploy.
target_include_directories(xirrt PRIVATE ${libxxhash_INCLUDE_DIRS} ${OpenCL_INCLUDE_DIRS})
target_compile_definitions(xirrt PRIVATE XXH_INLINE_ALL)

if(XIR_WGPU_INCLUDE_DIR)
  target_sources(xirrt PRIVATE src/webgpu/api.cpp src/webgpu/driver.cpp src/webgpu/recorder.cpp src/webgpu/webgpu.cpp)
  target_include_directories(xirrt SYSTEM PRIVATE ${XIR_WGPU_INCLUDE_DIR})
else()
  target_sources(xirrt PRIVATE src/webgpu/unavailable.cpp)
endif()

xir_c_library(runtime FILE xirrt EXPORTS xirrt_* SOURCES api/xirrt.cpp PRIVATE xirrt ARCHIVES xirrt xirrt_core)

add_library(xirrt_image STATIC src/image.cpp)
target_link_libraries(xirrt_image PUBLIC xirrt_core PRIVATE fmt::fmt PNG::PNG)
