add_executable(conv-latency Latency.cpp)
# The runtime's objects give it device memory, and a launch that does nothing else.
target_link_libraries(conv-latency PRIVATE ConvProblem ConvRuntime convopt ${CMAKE_DL_LIBS})
set_target_properties(conv-latency PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib")
conv_tidy(conv-latency)
