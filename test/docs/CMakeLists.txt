# The manual shows a full build.
if(XIR_WITH_PYTHON AND XIR_WITH_LLVM)
  add_test(NAME docs COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(docs PROPERTIES ENVIRONMENT "XIR_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endif()
