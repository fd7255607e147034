# wgpu-native is optional. The build needs only its headers, and the runtime opens the library on demand.
set(XIR_WGPU_ROOT ${PROJECT_BINARY_DIR}/wgpu CACHE PATH "A prefix that holds wgpu-native 27")
find_path(XIR_WGPU_INCLUDE_DIR wgpu.h HINTS ${XIR_WGPU_ROOT}/include PATH_SUFFIXES webgpu)
find_library(XIR_WGPU_LIBRARY wgpu_native HINTS ${XIR_WGPU_ROOT}/lib)

# Programs in the build tree find it unaided. Its own folder may hold another C++ library, so they see only a link.
if(XIR_WGPU_LIBRARY)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/webgpu)
  file(CREATE_LINK ${XIR_WGPU_LIBRARY} ${PROJECT_BINARY_DIR}/lib/webgpu/libwgpu_native.so SYMBOLIC)
  list(APPEND CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR}/lib/webgpu)
endif()
