# A project of its own, which uses an installed conv-opt: cmake -DCMAKE_PREFIX_PATH=<prefix>.
cmake_minimum_required(VERSION 3.25)
project(embed LANGUAGES C CXX)
find_package(ConvOpt REQUIRED OPTIONAL_COMPONENTS MLIR)

# A wheel and an archive hold the C libraries alone.
if(TARGET ConvOpt::mlir)
  add_executable(host-compiler HostCompiler.cpp)
  target_link_libraries(host-compiler PRIVATE ConvOpt::mlir)
endif()

add_executable(run-layer RunLayer.c)
target_link_libraries(run-layer PRIVATE ConvOpt::convopt)

add_executable(deploy Deploy.c)
target_link_libraries(deploy PRIVATE ConvOpt::runtime)
