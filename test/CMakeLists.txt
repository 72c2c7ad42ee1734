find_package(GTest REQUIRED)
include(GoogleTest)
file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(conv-unit-tests ${sources})
target_link_libraries(conv-unit-tests PRIVATE convopt GTest::gtest_main)
target_compile_definitions(conv-unit-tests PRIVATE CONV_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_include_directories(conv-unit-tests PRIVATE ${PROJECT_SOURCE_DIR}/tools)
gtest_discover_tests(conv-unit-tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT CONV_CACHE_DIR=)
conv_one_unit(conv-unit-tests)

set(examples ${PROJECT_SOURCE_DIR}/examples/embed)
add_executable(conv-c-example ${examples}/RunLayer.c)
target_link_libraries(conv-c-example PRIVATE convopt)
add_test(NAME capi.Example COMMAND conv-c-example)
set_tests_properties(capi.Example PROPERTIES ENVIRONMENT CONV_CACHE_DIR=)
conv_tidy(conv-c-example)

add_executable(conv-deploy-example ${examples}/Deploy.c)
target_link_libraries(conv-deploy-example PRIVATE convopt-runtime)
conv_tidy(conv-deploy-example)

add_executable(conv-deploy-any-size-example ${examples}/DeployAnySize.c)
target_link_libraries(conv-deploy-any-size-example PRIVATE convopt-runtime)
conv_tidy(conv-deploy-any-size-example)

add_library(conv-host-example OBJECT ${examples}/HostCompiler.cpp)
add_dependencies(conv-host-example ConvGenerated)
conv_tidy(conv-host-example)

add_subdirectory(fuzz)

find_program(CONV_PYTHON NAMES python3 HINTS ${PROJECT_SOURCE_DIR}/.venv/bin REQUIRED)
find_program(CONV_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_test(NAME lit COMMAND ${CONV_LIT} -v ${CMAKE_CURRENT_SOURCE_DIR}/lit
  -Dbuild=${PROJECT_BINARY_DIR} -Dllvm_tools=${LLVM_TOOLS_BINARY_DIR} -Dcmake=${CMAKE_COMMAND})

# A test for each file. A file whose tests all skip, as the GPU's do without one, shows as skipped.
file(GLOB suites CONFIGURE_DEPENDS python/test_*.py)
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  add_test(NAME python.${name} COMMAND ${CONV_PYTHON} -m pytest -q -rs --tb=short ${suite})
  set_tests_properties(python.${name} PROPERTIES
    ENVIRONMENT "PYTHONDONTWRITEBYTECODE=;CONV_BUILD=${PROJECT_BINARY_DIR};CONV_LLVM_TOOLS=${LLVM_TOOLS_BINARY_DIR}" SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")
endforeach()
# The longest start first, so that no core idles at the end.
set_tests_properties(python.test_property python.test_amd_assembly python.test_amd_generated
  python.test_outside_data python.test_torch python.test_torch_backend PROPERTIES COST 100)
# It measures time.
set_tests_properties(python.test_gpu_timing PROPERTIES RUN_SERIAL ON)
