# The handler of convopt.jax's custom calls. It uses the C API alone, from the library beside it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(convopt-xla SHARED ${sources})
target_link_libraries(convopt-xla PRIVATE $<IF:$<BOOL:${SKBUILD}>,convopt-release,convopt>)
set_target_properties(convopt-xla PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
conv_export_c_api(convopt-xla)
conv_one_unit(convopt-xla)
